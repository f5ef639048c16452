"""Language servers, through pygls. It is slow to import, so only `server` and `queries` do, on first use."""
