"""Python plugins, which run inside the worker."""
