"""Providers and models: what exists, what it costs, and how to reach it. Nothing here imports LiteLLM."""
