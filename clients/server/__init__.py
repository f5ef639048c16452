"""The HTTP server: OpenCode V1's routes and events, our own beside them, and the web app."""
