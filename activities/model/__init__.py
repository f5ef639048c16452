"""Model calls, through LiteLLM."""
