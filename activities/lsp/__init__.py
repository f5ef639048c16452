"""Language servers, through pygls. It is slow to import, so the modules that need it are loaded on first use."""
