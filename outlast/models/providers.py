"""The providers that need no configuration, under OpenCode's names."""

from dataclasses import dataclass
from typing import Literal

Service = Literal["chat", "anthropic", "openai", "gemini", "zen", "bedrock", "vertex", "azure"]
"""What kind of endpoint a provider has. It decides the address, the format of each model, and the credentials."""


@dataclass(frozen=True)
class Known:
    vendor: str
    """Its name in the catalogue."""
    url: str = ""
    """Empty for a cloud, where it depends on the account."""
    key_variables: tuple[str, ...] = ()
    default_model: str = ""
    service: Service = "chat"
    url_variables: tuple[str, ...] = ()
    resells: bool = False
    """It charges the maker's price for a model that the catalogue does not list under it."""
    local: bool = False
    """It runs on the person's own hardware, and costs nothing."""


_GOOGLE_KEYS = ("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY")
_ZAI_KEYS = ("ZHIPU_API_KEY", "ZAI_API_KEY")

# In the order in which a default is picked.
KNOWN = {
    "anthropic": Known(
        "anthropic",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        "claude-sonnet-5-5",
        "anthropic",
        ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"),
    ),
    "openai": Known(
        "openai",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "gpt-6.2-sol",
        "openai",
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    ),
    "google": Known(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta",
        _GOOGLE_KEYS,
        "gemini-pro-latest",
        "gemini",
        ("GEMINI_API_BASE",),
    ),
    "openrouter": Known(
        "openrouter",
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        "openai/gpt-6.2-sol",
        url_variables=("OPENROUTER_API_BASE",),
        resells=True,
    ),
    "deepseek": Known("deepseek", "https://api.deepseek.com/v1", ("DEEPSEEK_API_KEY",), "deepseek-v4-pro"),
    "xai": Known("xai", "https://api.x.ai/v1", ("XAI_API_KEY",), "grok-4.7"),
    "mistral": Known("mistral", "https://api.mistral.ai/v1", ("MISTRAL_API_KEY",), "mistral-large-latest"),
    "groq": Known("groq", "https://api.groq.com/openai/v1", ("GROQ_API_KEY",), "openai/gpt-oss-120b"),
    "opencode": Known(
        "opencode", "https://opencode.ai/zen/v1", ("OPENCODE_API_KEY",), "claude-sonnet-5", "zen", resells=True
    ),
    "opencode-go": Known("opencode_go", "https://opencode.ai/zen/go/v1", ("OPENCODE_API_KEY",), "kimi-k3", "zen"),
    "moonshotai": Known("moonshot", "https://api.moonshot.ai/v1", ("MOONSHOT_API_KEY",), "kimi-k3"),
    "moonshotai-cn": Known("moonshot", "https://api.moonshot.cn/v1", ("MOONSHOT_API_KEY",)),
    "zai": Known("zai", "https://api.z.ai/api/paas/v4", _ZAI_KEYS, "glm-5.3"),
    "zai-coding-plan": Known("zai", "https://api.z.ai/api/coding/paas/v4", _ZAI_KEYS, "glm-5.3"),
    "cerebras": Known("cerebras", "https://api.cerebras.ai/v1", ("CEREBRAS_API_KEY",)),
    "deepinfra": Known("deepinfra", "https://api.deepinfra.com/v1/openai", ("DEEPINFRA_API_KEY",)),
    "togetherai": Known("together_ai", "https://api.together.ai/v1", ("TOGETHER_API_KEY",)),
    "fireworks-ai": Known("fireworks_ai", "https://api.fireworks.ai/inference/v1", ("FIREWORKS_API_KEY",)),
    "amazon-bedrock": Known(
        "bedrock",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        default_model="global.anthropic.claude-sonnet-5-5",
        service="bedrock",
        url_variables=("AWS_ENDPOINT_URL_BEDROCK_RUNTIME",),
    ),
    "google-vertex": Known("vertex_ai", key_variables=("GOOGLE_VERTEX_API_KEY",), service="vertex", resells=True),
    "google-vertex-anthropic": Known("vertex_ai", service="vertex", resells=True),
    "azure": Known(
        "azure",
        key_variables=("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"),
        service="azure",
        url_variables=("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"),
        resells=True,
    ),
    "ollama": Known("", "http://localhost:11434/v1", url_variables=("OLLAMA_API_BASE", "OLLAMA_HOST"), local=True),
    "llamacpp": Known("", "http://localhost:8080/v1", url_variables=("LLAMACPP_HOST",), local=True),
    "lmstudio": Known("", "http://localhost:1234/v1", url_variables=("LMSTUDIO_HOST",), local=True),
    "vllm": Known("", "http://localhost:8000/v1", url_variables=("VLLM_API_BASE",), local=True),
}
OTHER_NAMES = {"gemini": "google", "moonshot": "moonshotai", "llama.cpp": "llamacpp"}

# What each of OpenCode's `npm` packages talks to. With any other, the provider's name decides.
PACKAGES: dict[str, Service] = {
    "@ai-sdk/anthropic": "anthropic",
    "@ai-sdk/openai": "openai",
    "@ai-sdk/google": "gemini",
    "@ai-sdk/amazon-bedrock": "bedrock",
    "@ai-sdk/google-vertex": "vertex",
    "@ai-sdk/google-vertex/anthropic": "vertex",
    "@ai-sdk/azure": "azure",
    "@ai-sdk/openai-compatible": "chat",
}
# A provider of another name that has one of these packages is that one behind another address, or another account.
STANDS_FOR = {
    "@ai-sdk/anthropic": "anthropic",
    "@ai-sdk/openai": "openai",
    "@ai-sdk/google": "google",
    "@openrouter/ai-sdk-provider": "openrouter",
}

# These are reached by signing in to a subscription, which their owners allow only to programs that they have approved.
LOGIN_ONLY = {
    "github-copilot": "GitHub Copilot",
    "github-copilot-enterprise": "GitHub Copilot",
    "chatgpt": "ChatGPT",
    "gitlab": "GitLab Duo",
}


def known(provider_id: str) -> Known | None:
    return KNOWN.get(OTHER_NAMES.get(provider_id, provider_id))
