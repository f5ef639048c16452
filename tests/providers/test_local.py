"""Local servers: an address is enough, and the window is the one that the server really has."""

import json

import pytest

from outlast.base.errors import ConfigError
from outlast.clients.demo.scripted import Reply
from outlast.contracts.settings import Secrets, Settings
from outlast.contracts.transcript import ModelRef
from outlast.models import default_model, local, route
from tests.support.providers import has_tools, system_of, tokens_of, tool_names
from tests.support.providers.bench import retry_notices
from tests.support.providers.servers import LlamaCpp, LlamaCppRouter, LmStudio, Ollama, Vllm
from tests.support.scripts import attempts, bash, in_turn

VARIABLES = {"llamacpp": "LLAMACPP_HOST", "ollama": "OLLAMA_HOST", "lmstudio": "LMSTUDIO_HOST", "vllm": "VLLM_API_BASE"}
SERVERS = {"llamacpp": LlamaCpp, "ollama": Ollama, "lmstudio": LmStudio, "vllm": Vllm}


@pytest.fixture(autouse=True)
def _nothing_learnt(monkeypatch):
    """A port may be used twice."""
    monkeypatch.setattr(local, "_learnt", {})


def configure(lab, **settings):
    """With none of the lab's usual providers."""
    lab.write(lab.user_home / ".config/opencode/opencode.json", json.dumps(settings))


def way_to(desk, server, provider="mine", name="small", **model):
    own = {"options": {"baseURL": server.url + "/v1"}, "models": {name: model}}
    desk.write("~/.config/opencode/opencode.json", {"provider": {provider: own}})
    loaded = desk.load()
    return route(ModelRef(provider_id=provider, model_id=name), loaded.settings, loaded.secrets)


async def run_on(providers, server, provider, **settings):
    configure(providers.lab, **settings)
    providers.lab.environment[VARIABLES[provider]] = server.url.removeprefix("http://")
    return await providers.run(None)


@pytest.mark.parametrize(
    ("provider", "given", "url"),
    [
        ("ollama", "", "http://localhost:11434/v1"),
        ("llamacpp", "", "http://localhost:8080/v1"),
        ("lmstudio", "", "http://localhost:1234/v1"),
        ("vllm", "", "http://localhost:8000/v1"),
        ("ollama", "box", "http://box:11434/v1"),
        ("ollama", ":9", "http://localhost:9/v1"),
        ("llamacpp", "[::1]", "http://[::1]:8080/v1"),
        ("vllm", "https://box/gpu/v1", "https://box/gpu/v1"),
    ],
)
def test_an_address_as_people_give_it(provider, given, url):
    way = route(ModelRef.parse(f"{provider}/small"), Settings(), Secrets(environment={VARIABLES[provider]: given}))
    assert way.address.url == url


@pytest.mark.parametrize("provider", SERVERS)
async def test_an_address_alone_runs_a_job_in_under_1000_tokens(providers, provider):
    providers.script(bash("echo marker"))
    job = await run_on(providers, SERVERS[provider](providers.lab.model, 16_000), provider)

    first, info = providers.requests[0], await job.info()
    assert tokens_of(first) < 1000 and set(tool_names(first)) == {"bash", "read", "edit", "write"}
    assert providers.lab.told == ["marker"] and info.cost == 0
    assert "a context of 16,000 tokens" in info.notice


async def test_recall_is_offered_once_a_result_may_have_been_cut(providers):
    providers.script(bash("seq 9000"))
    await run_on(providers, SERVERS["llamacpp"](providers.lab.model, 8192), "llamacpp")
    first, second = providers.requests
    assert "recall" not in tool_names(first) and "recall" in tool_names(second)


async def test_a_larger_window_gets_the_usual_prompt(providers):
    providers.script()
    await run_on(providers, LlamaCpp(providers.lab.model, 16_001), "llamacpp")
    assert {"task", "grep"} <= set(tool_names(providers.requests[0]))


async def test_an_agent_keeps_its_own_prompt_and_the_tools_that_it_names(providers):
    providers.script()
    agent = {"build": {"prompt": "Be a pirate.", "tools": {"grep": True}}}
    await run_on(providers, LlamaCpp(providers.lab.model, 8192), "llamacpp", agent=agent)
    (request,) = providers.requests
    assert system_of(request).startswith("Be a pirate.") and {"grep", "task"} & {*tool_names(request)} == {"grep"}


@pytest.mark.parametrize("path", ["/v1", ""])
async def test_a_provider_of_any_name_needs_only_a_base_url(providers, path):
    server = Ollama(providers.lab.model, 8192)
    configure(providers.lab, provider={"box": {"options": {"baseURL": server.url + path}}})
    await providers.run(None, "Done.")
    assert providers.requests[0].body["model"] == "small:latest" and tokens_of(providers.requests[0]) < 1000


@pytest.mark.parametrize("kind", [*SERVERS.values(), LlamaCppRouter])
@pytest.mark.parametrize(("configured", "window"), [(None, 8192), (131_072, 8192), (6000, 6000)])
def test_the_window_is_the_smaller_of_the_real_and_the_configured(desk, model, kind, configured, window):
    way = local.as_served(way_to(desk, kind(model, 8192), limit={"context": configured} if configured else {}))
    assert (way.context_limit, way.cuts_silently) == (window, kind in (Ollama, LmStudio))


@pytest.mark.parametrize("kind", [Ollama, LmStudio])
def test_a_model_is_loaded_to_learn_its_window(desk, model, kind):
    server = kind(model, 32_768, loaded=())
    assert local.as_served(way_to(desk, server)).context_limit == 32_768


def test_an_ollama_that_does_not_tell_is_taken_to_have_its_smallest_window(desk, model):
    assert local.as_served(way_to(desk, Ollama(model, 0))).context_limit == 4096


def test_a_model_that_ollama_passes_on_to_its_cloud_is_not_given_a_small_window(desk, model):
    server = Ollama(model, 4096, names=("big:cloud",), loaded=())
    way = local.as_served(way_to(desk, server, "ollama", "big:cloud"))
    assert way.context_limit is None and "POST /api/generate" not in server.visits


def test_a_server_that_is_still_loading_is_asked_again(desk, model):
    server = LlamaCpp(model, 8192)
    server.is_busy, way = True, way_to(desk, server)
    assert local.as_served(way).context_limit is None and local.as_last_served(way) is None
    server.is_busy = False
    assert local.as_served(way).context_limit == local.as_last_served(way).context_limit == 8192


def test_a_window_is_kept_while_the_server_is_too_busy_to_tell_and_follows_a_restart(desk, model):
    server = Ollama(model, 8192)
    local.as_served(way := way_to(desk, server))
    local.forget(way)
    server.is_busy = True
    assert local.as_last_served(way) is None
    assert ((busy := local.as_served(way)).context_limit, busy.cuts_silently) == (8192, True)
    server.is_busy, server.window = False, 2048
    assert local.as_served(way).context_limit == 2048


@pytest.mark.parametrize("kind", [Ollama, LmStudio])
def test_with_no_model_named_a_loaded_one_is_chosen(model, kind):
    server = kind(model, 8192, names=("nomic-embed-text", "huge:70b", "small:1b"), loaded=("small:1b",))
    assert default_model(Settings(), Secrets(environment={"OLLAMA_HOST": server.url})).model_id == "small:1b"


def test_a_server_with_no_model_is_named_in_the_error(model):
    server = Ollama(model, 8192, names=(), loaded=())
    with pytest.raises(ConfigError, match=f"no server at 127.0.0.1:{model.server_port} lists one"):
        default_model(Settings(), Secrets(environment={"OLLAMA_HOST": server.url}))


async def test_a_long_job_never_overruns_ollamas_window(providers):
    providers.strict.window = 4096
    providers.serve(in_turn(lambda number: bash(f"seq {number} 3000") if number < 8 else "Done."))
    await run_on(providers, Ollama(providers.lab.model, 4096), "ollama")
    assert providers.strict.overflows == 0 and sum(map(has_tools, providers.requests)) == 8


async def test_a_prompt_that_ollama_would_cut_is_not_sent(providers):
    configure(providers.lab)
    providers.script()
    providers.lab.environment["OLLAMA_HOST"] = Ollama(providers.lab.model, 4096).url
    job = await providers.start(None, "Many words. " * 3000)
    assert "The context is full" in (await providers.lab.reaches(job, "suspended")).reason and not providers.requests


async def test_a_reply_to_a_request_that_was_cut_is_not_used(providers):
    cut = Reply(calls=[bash("touch blind")], input_tokens=4096)
    providers.serve(in_turn(attempts(bash("seq 300"), bash("seq 300"), cut, "Done.")))
    job = await run_on(providers, Ollama(providers.lab.model, 4096), "ollama")
    assert providers.lab.read("blind") is None and "read only 4,096 tokens" in str(await retry_notices(job))
