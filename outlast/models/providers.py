"""The providers that need no configuration, under OpenCode's names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Known:
    protocol: str
    """LiteLLM's name for the provider."""
    key_variables: tuple[str, ...]
    """Empty for one that runs on this machine."""
    default_model: str = ""
    url_variables: tuple[str, ...] = ()
    url: str | None = None


# In the order in which a default is picked.
KNOWN = {
    "anthropic": Known(
        "anthropic", ("ANTHROPIC_API_KEY",), "claude-sonnet-5-5", ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE")
    ),
    "openai": Known("openai", ("OPENAI_API_KEY",), "gpt-5.6-sol", ("OPENAI_BASE_URL", "OPENAI_API_BASE")),
    "google": Known(
        "gemini",
        ("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY"),
        "gemini-pro-latest",
        ("GEMINI_API_BASE",),
    ),
    "openrouter": Known("openrouter", ("OPENROUTER_API_KEY",), "openai/gpt-6.2-sol", ("OPENROUTER_API_BASE",)),
    "deepseek": Known("deepseek", ("DEEPSEEK_API_KEY",), "deepseek-v4-pro"),
    "xai": Known("xai", ("XAI_API_KEY",), "grok-4.7"),
    "mistral": Known("mistral", ("MISTRAL_API_KEY",), "devstral-latest"),
    "groq": Known("groq", ("GROQ_API_KEY",), "openai/gpt-oss-120b"),
    "cerebras": Known("cerebras", ("CEREBRAS_API_KEY",)),
    "deepinfra": Known("deepinfra", ("DEEPINFRA_API_KEY",)),
    "togetherai": Known("together_ai", ("TOGETHER_API_KEY",)),
    "fireworks-ai": Known("fireworks_ai", ("FIREWORKS_API_KEY",)),
    "ollama": Known(
        "compatible", (), url_variables=("OLLAMA_API_BASE", "OLLAMA_HOST"), url="http://localhost:11434/v1"
    ),
    "lmstudio": Known("compatible", (), url="http://localhost:1234/v1"),
}
OTHER_NAMES = {"gemini": "google"}

# The protocol that each of OpenCode's `npm` packages speaks. Any other is taken for OpenAI's chat completions.
PACKAGES = {
    "@ai-sdk/anthropic": "anthropic",
    "@ai-sdk/openai": "openai",
    "@ai-sdk/google": "gemini",
    "@ai-sdk/openai-compatible": "compatible",
    "@openrouter/ai-sdk-provider": "openrouter",
}


def known(provider_id: str) -> Known | None:
    return KNOWN.get(OTHER_NAMES.get(provider_id, provider_id))
