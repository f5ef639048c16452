"""Where a model is served, and in which format."""

import configparser
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from outlast.base.errors import ConfigError
from outlast.contracts.settings import Account
from outlast.contracts.transcript import JsonObject, WireFormat
from outlast.models.catalogue import Traits, maker_of
from outlast.models.providers import Known, Service

_BY_ENDPOINT: dict[str, WireFormat] = {
    "/v1/messages": "anthropic",
    "/v1/responses": "responses",
    "/v1beta/models": "gemini",
    "/v1/chat/completions": "chat",
}
# By the start of a model's name. Zen serves the rest over chat completions.
_ON_ZEN: dict[WireFormat, tuple[str, ...]] = {
    "anthropic": ("claude", "qwen"),
    "responses": ("gpt", "grok", "muse"),
    "gemini": ("gemini",),
}
_FIRST_GPT_WITHOUT_CHAT_TOOLS = (5, 6)
# Bedrock serves Claude only through a profile that spans regions, named after a part of the world.
_BEDROCK_PROFILES = {
    "us-gov-": "us-gov",
    "us-": "us",
    "eu-": "eu",
    "ca-": "us",
    "ap-northeast-1": "jp",
    "ap-southeast-2": "au",
    "ap-southeast-4": "au",
    "ap-": "apac",
}
_PROJECT_VARIABLES = (
    *("GOOGLE_VERTEX_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCP_PROJECT", "GCLOUD_PROJECT"),
    "ANTHROPIC_VERTEX_PROJECT_ID",
)
_LOCATION_VARIABLES = ("GOOGLE_VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION", "VERTEX_LOCATION", "CLOUD_ML_REGION")


@dataclass(frozen=True)
class Address:
    url: str
    """The format adds its path to this."""
    format: WireFormat
    model: str
    """Its name there."""
    cloud: Literal["", "bedrock", "vertex", "azure"] = ""
    region: str = ""

    @property
    def host(self) -> str:
        """Fit to be shown: the rest of the URL may hold a credential."""
        return urlsplit(self.url).netloc.rpartition("@")[2]


@dataclass(frozen=True)
class Wanted:
    """A model, and what the configuration and the job's shell say about reaching it."""

    provider_id: str
    model: str
    traits: Traits
    options: JsonObject
    own_url: str | None
    account: Account
    environment: Mapping[str, str]
    has_key: bool

    def setting(self, configured: str | None, *variables: str) -> str:
        return configured or next(filter(None, (self.environment.get(name, "").strip() for name in variables)), "")

    def name(self, option: str, configured: str | None, *variables: str, otherwise: str = "") -> str:
        """A setting that becomes part of an address."""
        value = self.setting(configured, *variables) or otherwise
        if not re.fullmatch(r"[\w-]+" if option != "project" else r"[\w.:-]+", value, re.ASCII):
            problem = f"{value!r} is not a valid {option}" if value else f"No {option} is set"
            provider = self.provider_id
            raise ConfigError(f"{problem} for {provider}. Set {variables[0]}, or provider.{provider}.options.{option}.")
        return value

    def file(self, variable: str, in_home: str) -> str:
        """The text of a cloud's own settings. Empty if there are none."""
        home, folder = self.environment.get("HOME"), self.environment.get("PWD", "/")
        name = self.environment.get(variable) or f"~/{in_home}"
        path = Path(home, name[2:]) if home and name.startswith("~/") else Path(folder, name)
        with suppress(OSError, ValueError):
            return path.read_text(encoding="utf-8") if path.is_file() else ""
        return ""


def address_of(service: Service, wanted: Wanted, usual_url: str) -> Address:
    url = wanted.own_url or usual_url
    match service:
        case "bedrock":
            return _bedrock(wanted)
        case "vertex":
            return _vertex(wanted)
        case "azure":
            return _azure(wanted)
        case "anthropic" | "gemini":
            return Address(url, service, wanted.model)
        case "zen":
            return Address(url, _zen_format(wanted), wanted.model)
        case "openai":
            return Address(url, _openai_format(wanted), wanted.model)
        case "chat":
            return Address(url, "responses" if _needs_responses(wanted.model) else "chat", wanted.model)


def local_url(given: str, server: Known) -> str:
    """People give a local server as a host, with or without a scheme, a port and `/v1`."""
    if "://" not in given:
        host, slash, path = given.partition("/")
        port = "" if re.search(r":\d+$", host) else f":{urlsplit(server.url).port}"
        given = f"http://{'localhost' if host.startswith(':') else ''}{host}{port}{slash}{path}"
    return given.rstrip("/") + "/v1" if not urlsplit(given).path.strip("/") else given


def _needs_responses(model: str) -> bool:
    """Only under OpenAI's own name: a gateway that gives it another, such as `openai/gpt-6`, translates for it."""
    found = re.match(r"gpt-(\d)(?:\.(\d+))?(?!\d)", model)
    return bool(found and (int(found[1]), int(found[2] or 0)) >= _FIRST_GPT_WITHOUT_CHAT_TOOLS)


def _openai_format(wanted: Wanted) -> WireFormat:
    """Only Responses carries reasoning between steps. A proxy may lack it, so there it must be needed or asked for."""
    asked = wanted.traits.reasoning and wanted.options.keys() & {"reasoningEffort", "reasoningSummary"}
    needed = wanted.traits.endpoint == "/v1/responses" or _needs_responses(wanted.model)
    return "responses" if needed or asked or not wanted.own_url else "chat"


def _zen_format(wanted: Wanted) -> WireFormat:
    by_name = (name for name, starts in _ON_ZEN.items() if wanted.model.startswith(starts))
    return _BY_ENDPOINT.get(wanted.traits.endpoint) or next(by_name, "chat")


def _bedrock(wanted: Wanted) -> Address:
    usual = _region_of_the_profile(wanted) or "us-east-1"
    region = wanted.name("region", wanted.account.region, "AWS_REGION", "AWS_DEFAULT_REGION", otherwise=usual)
    url, model = wanted.own_url or f"https://bedrock-runtime.{region}.amazonaws.com", wanted.model
    if maker_of(model) != "anthropic" and not model.startswith("arn:"):
        url = url if "/openai/" in url else f"{url.rstrip('/')}/openai/v1"
        return Address(url, "responses" if maker_of(model) == "openai" else "chat", model, "bedrock", region)
    if model.startswith("anthropic."):
        profile = next((name for start, name in _BEDROCK_PROFILES.items() if region.startswith(start)), "global")
        model = f"{profile}.{model}"
    return Address(url, "anthropic", model, "bedrock", region)


def _region_of_the_profile(wanted: Wanted) -> str:
    profile = wanted.setting(None, "AWS_DEFAULT_PROFILE", "AWS_PROFILE") or "default"
    profiles = configparser.RawConfigParser()
    with suppress(configparser.Error):
        profiles.read_string(wanted.file("AWS_CONFIG_FILE", ".aws/config"))
        return profiles.get(f"profile {profile}", "region", fallback="") or profiles.get(profile, "region")
    return ""


def _project_of_the_credentials(wanted: Wanted) -> str:
    usual = ".config/gcloud/application_default_credentials.json"
    with suppress(ValueError, AttributeError):
        found = json.loads(wanted.file("GOOGLE_APPLICATION_CREDENTIALS", usual))
        return str(found.get("project_id") or found.get("quota_project_id") or "")
    return ""


def _vertex(wanted: Wanted) -> Address:
    region = wanted.name("location", wanted.account.location, *_LOCATION_VARIABLES, otherwise="global")
    hosts = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
    url = (wanted.own_url or f"https://{hosts.get(region, f'{region}-aiplatform')}.googleapis.com/v1").rstrip("/")
    claude, open_model = maker_of(wanted.model) == "anthropic", "/" in wanted.model
    if not re.search("/(projects|publishers|endpoints)/", url) and (claude or open_model or not wanted.has_key):
        usual = _project_of_the_credentials(wanted)
        project = wanted.name("project", wanted.account.project, *_PROJECT_VARIABLES, otherwise=usual)
        url += f"/projects/{project}/locations/{region}"
    if open_model or "/endpoints/" in url:
        return Address(
            url if "/endpoints/" in url else f"{url}/endpoints/openapi", "chat", wanted.model, "vertex", region
        )
    if "/publishers/" not in url:
        url += f"/publishers/{'anthropic' if claude else 'google'}"
    return Address(url.removesuffix("/models"), "anthropic" if claude else "gemini", wanted.model, "vertex", region)


def _azure(wanted: Wanted) -> Address:
    claude, url = maker_of(wanted.model) == "anthropic", wanted.own_url
    if not url:
        resource = wanted.name("resourceName", wanted.account.resource, "AZURE_RESOURCE_NAME")
        url = f"https://{resource}.{'services.ai' if claude else 'openai'}.azure.com"
    if urlsplit(url).path.rstrip("/") in ("", "/openai"):
        url = url.rstrip("/").removesuffix("/openai") + ("/anthropic" if claude else "/openai/v1")
    if claude:
        return Address(url, "anthropic", wanted.model, "azure")
    # A deployment may have any name, and most are OpenAI's models.
    chat = wanted.account.chat_only or "/deployments/" in url or maker_of(wanted.model) not in ("openai", "")
    return Address(url, "chat" if chat else "responses", wanted.model, "azure")
