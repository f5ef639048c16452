"""Clouds and gateways: their addresses, and their credentials, which come from the submitting shell."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from outlast.base.errors import ConfigError
from outlast.clients.demo.scripted import Raw
from outlast.contracts.settings import Secrets, Settings
from outlast.contracts.transcript import ModelRef
from outlast.models import default_model, route
from tests.support.providers import bedrock, format_of, tool_results
from tests.support.providers.bench import retry_notices
from tests.support.providers.clouds import (
    ACCESS_TOKEN,
    API_KEY,
    KEY_ID,
    SECRET,
    SECRETS,
    SESSION_TOKEN,
    TEMPORARY_KEY_ID,
    Clouds,
)
from tests.support.scripts import attempts, bash

BEDROCK = "amazon-bedrock/anthropic.claude-sonnet-5-5"
GEMINI, CLAUDE = "google-vertex/gemini-3.8-flash", "google-vertex/claude-sonnet-5-5"
AZURE = "azure/gpt-6.2-sol"
STATIC = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
TEMPORARY = STATIC | {"AWS_ACCESS_KEY_ID": TEMPORARY_KEY_ID, "AWS_SESSION_TOKEN": SESSION_TOKEN}
PROJECT, RESOURCE = {"GOOGLE_CLOUD_PROJECT": "p"}, {"AZURE_RESOURCE_NAME": "r"}
KEYS = dict.fromkeys(("OPENCODE_API_KEY", "MOONSHOT_API_KEY", "ZHIPU_API_KEY"), "key")


def configure(providers, clouds, **options):
    paths = {"amazon-bedrock": "bedrock", "google-vertex": "vertex/v1", "azure": "azure/openai/v1"}
    own = {name: {"options": {"baseURL": f"{clouds.url}/{path}"} | options} for name, path in paths.items()}
    providers.configure(provider=own | {"foundry": foundry(clouds)})


def foundry(clouds):
    return {"npm": "@ai-sdk/azure", "env": ["AZURE_API_KEY"], "options": {"baseURL": f"{clouds.url}/azure/anthropic"}}


@pytest.fixture
def clouds(providers):
    """A login that reaches for any other host fails the test. No cloud's real command is on the job's PATH."""
    lab, site = providers.lab, Clouds(providers.lab.model)
    configure(providers, site)
    proxies = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
    lab.environment |= dict.fromkeys(proxies, site.url) | dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1")
    for name in ("gcloud", "az", "azd", "pwsh"):
        program(lab, name, f"echo '{name}: not found' >&2; exit 127")
    lab.environment["PATH"] = f"{lab.user_home / 'bin'}:{lab.environment['PATH']}"
    yield site
    assert site.tunnels == []


def program(lab, name, line):
    (path := lab.write(lab.user_home / "bin" / name, f"#!/bin/sh\n{line}\n")).chmod(0o755)
    return path


async def works(providers, ref, **shell):
    providers.lab.environment |= shell
    job = await providers.run(ref, bash("echo marker"))
    assert tool_results(providers.requests[-1]) == ["marker\nExit code: 0"] and await retry_notices(job) == []
    return job


async def why_it_stops(providers, ref, **shell):
    providers.lab.environment |= shell
    providers.script()
    job = await providers.start(ref)
    return (await providers.lab.reaches(job, "suspended")).reason


def way_to(ref, **shell):
    return route(ModelRef.parse(ref), Settings(), Secrets(environment=shell))


@pytest.mark.parametrize(
    ("ref", "shell", "wire", "url"),
    [
        (BEDROCK, {}, "anthropic", "bedrock-runtime.us-east-1.amazonaws.com"),
        (
            "amazon-bedrock/openai.gpt-oss-20b-1:0",
            {"AWS_REGION": "eu-west-1"},
            "chat",
            "bedrock-runtime.eu-west-1.amazonaws.com/openai/v1",
        ),
        (GEMINI, PROJECT, "gemini", "aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/google"),
        (GEMINI, {"GOOGLE_VERTEX_API_KEY": "key"}, "gemini", "aiplatform.googleapis.com/v1/publishers/google"),
        (
            CLAUDE,
            PROJECT | {"CLOUD_ML_REGION": "us-east5"},
            "anthropic",
            "us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/anthropic",
        ),
        (
            "google-vertex/meta/llama-4",
            PROJECT | {"VERTEX_LOCATION": "eu"},
            "chat",
            "aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu/endpoints/openapi",
        ),
        (AZURE, RESOURCE, "responses", "r.openai.azure.com/openai/v1"),
        (AZURE, {"AZURE_OPENAI_ENDPOINT": "https://r.openai.azure.com/"}, "responses", "r.openai.azure.com/openai/v1"),
        ("azure/claude-sonnet-5-5", RESOURCE, "anthropic", "r.services.ai.azure.com/anthropic"),
        ("opencode/claude-sonnet-5", KEYS, "anthropic", "opencode.ai/zen/v1"),
        ("opencode/gpt-6.2-sol", KEYS, "responses", "opencode.ai/zen/v1"),
        ("opencode/kimi-k3", KEYS, "chat", "opencode.ai/zen/v1"),
        ("opencode-go/minimax-m3", KEYS, "anthropic", "opencode.ai/zen/go/v1"),
        ("moonshotai/kimi-k3", KEYS, "chat", "api.moonshot.ai/v1"),
        ("zai/glm-5.3", KEYS, "chat", "api.z.ai/api/paas/v4"),
        ("zai-coding-plan/glm-5.3", KEYS, "chat", "api.z.ai/api/coding/paas/v4"),
    ],
)
def test_the_usual_address(ref, shell, wire, url):
    address = way_to(ref, **shell).address
    assert (address.format, address.url) == (wire, f"https://{url}")


def test_claude_on_bedrock_goes_through_its_regions_profile():
    names = [way_to(BEDROCK, AWS_REGION=region).address.model for region in ("us-west-2", "eu-west-1", "sa-east-1")]
    assert names == [f"{part}.anthropic.claude-sonnet-5-5" for part in ("us", "eu", "global")]


@pytest.mark.parametrize(
    ("ref", "shell", "advice"),
    [
        ("github-copilot/gpt-6", {}, "is a subscription.*OpenRouter or OpenCode Zen"),
        ("anthropic/claude-sonnet-5-5", {"ANTHROPIC_API_KEY": "sk-ant-oat01-x"}, "subscription's login.*API key"),
        (GEMINI, {}, "No project is set.*GOOGLE_VERTEX_PROJECT"),
        (AZURE, {}, "No resourceName is set.*AZURE_RESOURCE_NAME"),
        (BEDROCK, {"AWS_REGION": "example.test/"}, "is not a valid region"),
    ],
)
def test_what_cannot_be_reached_names_the_way_round(ref, shell, advice):
    with pytest.raises(ConfigError, match=advice):
        way_to(ref, **shell)


def test_a_key_whose_provider_has_no_default_model_is_not_said_to_be_missing():
    with pytest.raises(ConfigError, match="--model azure/NAME"):
        default_model(Settings(), Secrets(environment={"AZURE_API_KEY": "key"}))


@pytest.mark.parametrize(
    ("ref", "shell"),
    [
        ("amazon-bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", STATIC),
        ("amazon-bedrock/openai.gpt-oss-20b-1:0", TEMPORARY),
        (BEDROCK, {"AWS_BEARER_TOKEN_BEDROCK": API_KEY}),
        (GEMINI, {"GOOGLE_VERTEX_API_KEY": API_KEY}),
        (AZURE, {"AZURE_API_KEY": API_KEY}),
        (AZURE, {"AZURE_OPENAI_AD_TOKEN": ACCESS_TOKEN}),
        ("foundry/claude-sonnet-5-5", {"AZURE_API_KEY": API_KEY}),
    ],
)
async def test_credentials_in_the_shell(providers, clouds, ref, shell):
    assert await (await works(providers, ref, **shell)).text() == "Done."


async def test_a_configured_profile_gives_the_keys_and_the_region_whatever_keys_the_shell_has(providers, clouds):
    lab, clouds.region = providers.lab, "eu-central-1"
    lab.write(lab.user_home / ".aws/config", "[default]\nregion=us-west-2\n[profile work]\nregion = eu-central-1\n")
    keys = f"[work]\naws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET}\n"
    lab.write(lab.user_home / ".aws/credentials", keys)
    configure(providers, clouds, profile="work")
    await works(providers, BEDROCK, AWS_ACCESS_KEY_ID="AKIAOTHER", AWS_SECRET_ACCESS_KEY="another account's")
    assert providers.requests[0].path.startswith("/bedrock/model/eu.anthropic.")


@pytest.mark.parametrize(("minutes", "logins"), [(60, 1), (2, 2)])
async def test_a_credential_process_is_run_again_only_when_its_keys_are_running_out(providers, clouds, minutes, logins):
    lab, ends = providers.lab, datetime.now(UTC) + timedelta(minutes=minutes)
    keys = {"AccessKeyId": TEMPORARY_KEY_ID, "SecretAccessKey": SECRET, "SessionToken": SESSION_TOKEN}
    printed = json.dumps(keys | {"Version": 1, "Expiration": ends.isoformat()})
    program(lab, "vault", f"echo $PPID >>{lab.folder}/logins; echo '{printed}'")
    lab.write(lab.user_home / ".aws/config", "[profile work]\ncredential_process = vault\n")
    await works(providers, BEDROCK, AWS_PROFILE="work")
    assert len(set(lab.read("logins").split())) == logins


async def test_throttling_inside_bedrocks_stream_is_tried_again(providers, clouds):
    throttled = bedrock.exception("throttlingException", "Too many tokens, please wait before trying again.")
    providers.lab.environment["AWS_BEARER_TOKEN_BEDROCK"] = API_KEY
    providers.serve(attempts(Raw([throttled], headers={"content-type": bedrock.CONTENT_TYPE}), "Done."))
    (notice,) = await retry_notices(await providers.run(BEDROCK))
    assert notice.startswith("Trying again") and "Too many tokens" in notice


@pytest.mark.parametrize(
    ("ref", "wire", "shell"), [(GEMINI, "gemini", {}), (CLAUDE, "anthropic", {"GOOGLE_VERTEX_API_KEY": API_KEY})]
)
async def test_a_service_accounts_file_alone_reaches_vertex(providers, clouds, ref, wire, shell):
    providers.lab.write("account.json", clouds.service_account())
    await works(providers, ref, GOOGLE_APPLICATION_CREDENTIALS="account.json", PWD=str(providers.lab.folder), **shell)
    assert format_of(providers.requests[0]) == wire and clouds.visits.count("POST /token") == 1


async def test_vertex_is_asked_for_a_tier_in_a_header(providers, clouds):
    vertex = {"options": {"baseURL": f"{clouds.url}/vertex/v1"}}
    vertex["models"] = {GEMINI.partition("/")[2]: {"options": {"serviceTier": "priority"}}}
    providers.configure(provider={"google-vertex": vertex})
    await works(providers, GEMINI, GOOGLE_VERTEX_API_KEY=API_KEY, **PROJECT)
    assert providers.requests[0].headers["x-vertex-ai-llm-shared-request-type"] == "priority"


async def test_azure_asks_the_az_on_the_jobs_path(providers, clouds):
    token = json.dumps({"accessToken": ACCESS_TOKEN, "expires_on": 4_000_000_000})
    program(providers.lab, "az", f"echo \"$@\" >>{providers.lab.folder}/asked; echo '{token}'")
    await works(providers, "foundry/claude-sonnet-5-5")
    (asked,) = providers.lab.read("asked").splitlines()
    assert asked.endswith("--resource https://cognitiveservices.azure.com")


@pytest.mark.parametrize(
    ("ref", "advice"),
    [(BEDROCK, "aws sso login"), (GEMINI, "gcloud auth application-default login"), (AZURE, "az login")],
)
async def test_the_workers_own_credentials_are_not_used(providers, clouds, monkeypatch, ref, advice):
    account = providers.lab.write("account.json", clouds.service_account())
    own = STATIC | {"GOOGLE_APPLICATION_CREDENTIALS": str(account), "AZURE_OPENAI_AD_TOKEN": ACCESS_TOKEN}
    for name, value in own.items():
        monkeypatch.setenv(name, value)
    reason = await why_it_stops(providers, ref, GOOGLE_CLOUD_PROJECT="mine")
    assert "No credentials" in reason and advice in reason and clouds.visits == []


async def test_azure_gives_the_reason_of_the_source_that_failed(providers, clouds):
    program(providers.lab, "az", "echo 'ERROR: AADSTS700082: The refresh token has expired.' >&2; exit 1")
    assert "The refresh token has expired" in await why_it_stops(providers, AZURE)


async def test_through_temporal_each_job_has_its_own_credentials_and_none_is_kept(providers, clouds):
    lab = providers.lab
    lab.direct = False
    lab.environment |= TEMPORARY | {"AZURE_OPENAI_AD_TOKEN": ACCESS_TOKEN}
    await providers.run(BEDROCK, bash("env"))
    assert "AWS_ACCESS_KEY_ID" in tool_results(providers.requests[-1])[0]
    reason = await why_it_stops(providers, BEDROCK, AWS_SECRET_ACCESS_KEY="another-persons-secret")
    assert "Not accepted" in reason

    files = [path for path in lab.stack.home.rglob("*") if path.is_file() and path.parent.name != "secrets"]
    assert {"outlast.db", "worker.log"} <= {path.name for path in files}
    kept = reason.encode() + b"".join(path.read_bytes() for path in files)
    assert [secret for secret in SECRETS if secret.encode() in kept] == []


@pytest.mark.parametrize(
    ("ref", "path"),
    [
        ("opencode/claude-sonnet-5", "/v1/messages"),
        ("opencode/gemini-3.8-flash", "/v1/models/gemini-3.8-flash:streamGenerateContent?alt=sse"),
        ("opencode-go/minimax-m3", "/v1/messages"),
        ("zai-coding-plan/glm-5.3", "/v1/chat/completions"),
    ],
)
async def test_a_gateway_is_spoken_to_in_each_models_format(providers, ref, path):
    providers.configure(provider={ref.partition("/")[0]: {"options": {"baseURL": providers.lab.model.url}}})
    await works(providers, ref, **dict.fromkeys(KEYS, API_KEY))
    assert providers.requests[0].path == path and API_KEY in str(providers.requests[0].headers)
