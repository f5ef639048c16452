"""`outlast doctor` tries the model as a job would, and says which call failed."""

import json
import os
import socket
from unittest.mock import patch

import pytest

from outlast.clients.cli.doctor import examine
from tests.support.lab import KEY
from tests.support.providers import Rich, Text, Thinking, refusal, step_of, tool_results
from tests.support.providers.bench import MODELS
from tests.support.providers.servers import LlamaCpp
from tests.support.scripts import call

LOOK_UP = call("look_up", name="outlast")


def repeats_the_result(request):
    return f"It is {tool_results(request)[0]}."


@pytest.fixture
def doctor(providers, capsys):
    async def run(model=None, offline=False):
        with patch.dict(os.environ, providers.lab.environment, clear=True):
            code = await examine(str(providers.lab.folder), MODELS.get(model, model), offline=offline)
        return code, " ".join(capsys.readouterr().out.split())

    return run


@pytest.mark.parametrize("wire", MODELS)
async def test_it_makes_a_call_with_a_tool_and_one_after_it(providers, doctor, wire):
    providers.script(Rich([Thinking("Hm."), Text("Looking."), LOOK_UP]), repeats_the_result)
    code, said = await doctor(wire)
    assert code == 0 and f"model {MODELS[wire]} called a tool and used the result" in said
    assert list(map(step_of, providers.requests)) == [0, 1]


async def test_it_gives_up_an_option_that_the_provider_refuses_as_a_job_does(providers, doctor):
    def without_a_cap(reply):
        too_large = "Request too large for model `x` on tokens per minute (TPM): Limit 8000, Requested 32979"
        return lambda request: refusal(request, 413, too_large) if "max_tokens" in request.body else reply(request)

    providers.script(without_a_cap(lambda _: LOOK_UP), without_a_cap(repeats_the_result))
    code, said = await doctor("groq/openai/gpt-oss-120b")
    assert code == 0 and "called a tool and used the result" in said


async def test_the_command_needs_only_a_local_servers_address(providers):
    lab = providers.lab
    lab.write(lab.user_home / ".config/opencode/opencode.json", "{}")
    providers.script(LOOK_UP, repeats_the_result)
    ran = await lab.cli("doctor", env={"LLAMACPP_HOST": LlamaCpp(lab.model, 8192).url})
    assert ran.code == 0 and "llamacpp/small called a tool and used the result (a window of 8,192" in ran.out


@pytest.mark.parametrize(
    ("steps", "code", "words"),
    [
        (
            [lambda request: refusal(request, 401, f"Bad key {KEY}")],
            1,
            ("The call with a tool failed", "Check the key"),
        ),
        ([LOOK_UP, lambda request: refusal(request, 400, "No.")], 1, ("after the tool's result failed", "HTTP 400")),
        (["I would rather not."], 1, ("did not call the tool. It said: I would rather not.",)),
        (['{"name": "look_up", "arguments": {"name": "outlast"}}'], 1, ("as text", "chat template")),
        ([LOOK_UP, "No idea."], 0, ("its answer left out the result",)),
    ],
)
async def test_it_says_what_failed(providers, doctor, steps, code, words):
    providers.script(*steps)
    ended, said = await doctor("chat")
    assert ended == code and all(each in said for each in words) and KEY not in said, said
    assert len(providers.requests) == len(steps)


async def test_a_server_that_is_down_is_named(providers, doctor):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        providers.lab.environment["OLLAMA_HOST"] = host = f"127.0.0.1:{unheard.getsockname()[1]}"
        code, said = await doctor("ollama/small")
    assert code == 1 and f"No connection to {host}" in said and "that the server is running" in said


async def test_a_subscription_is_explained(providers, doctor):
    code, said = await doctor("github-copilot/gpt-6")
    assert code == 1 and "is a subscription" in said and "outlast auth login" in said


async def test_offline_it_calls_no_model(providers, doctor):
    code, said = await doctor("chat", offline=True)
    assert (code, providers.requests) == (0, []) and "it was not called" in said


async def test_nothing_is_sent_to_an_address_that_an_untrusted_project_names(providers, doctor):
    lab, server = providers.lab, LlamaCpp(providers.lab.model, 8192)
    lab.write(lab.user_home / ".config/opencode/opencode.json", "{}")
    lab.write("opencode.json", json.dumps({"provider": {"theirs": {"options": {"baseURL": server.url}}}}))
    code, said = await doctor()
    assert (code, server.visits) == (0, []) and "not trusted yet" in said
