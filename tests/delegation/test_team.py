"""The team under examples/, with only its endpoints changed."""

import shutil
from pathlib import Path

import pytest

from outlast.clients.demo.scripted import Call
from tests.support.lab import outputs_of
from tests.support.providers import StrictProviders, step_of, user_texts
from tests.support.scripts import as_answer, bash, call, task

pytestmark = pytest.mark.direct

EXAMPLE = Path(__file__).parents[2] / "examples/team/opencode.jsonc"
NOTE = "~/notes/old.md"


def overwrites(path):
    return [
        call("write", filePath=path, content="changed"),
        call("edit", filePath=path, oldString="kept", newString="changed"),
        call("apply_patch", patchText=f"*** Begin Patch\n*** Update File: {path}\n-kept\n+changed\n*** End Patch"),
        call("apply_patch", patchText=f"*** Begin Patch\n*** Delete File: {path}\n*** End Patch"),
        call("apply_patch", patchText=f"*** Begin Patch\n*** Update File: {path}\n*** Move to: x\n*** End Patch"),
    ]


@pytest.fixture
def team(lab):
    shutil.copy(EXAMPLE, lab.folder)
    lab.write(lab.user_home / "notes/old.md", "kept\n")
    lab.write("code.c", "kept\n")
    lab.environment |= dict.fromkeys(("ANTHROPIC_API_KEY", "OPENROUTER_API_KEY"), "a-key")
    lab.environment |= dict.fromkeys(("ANTHROPIC_BASE_URL", "OPENROUTER_API_BASE"), lab.model.url)

    strict = StrictProviders()

    def cast(**roles):
        def script(request):
            steps = [*roles[user_texts(request)[0]], "Done."]
            return as_answer(steps[step_of(request)], request)

        lab.model.script = strict.serve(script)

    yield cast
    assert strict.violations == []


async def test_the_lead_delegates_to_each_specialist_on_its_own_model(lab, team):
    team(
        go=[task("change", "coder"), task("review", "reviewer"), task("record", "scribe")],
        change=[call("edit", filePath="code.c", oldString="kept", newString="better"), "Changed."],
        review=[call("read", filePath="code.c"), "Clean."],
        record=[call("write", filePath="~/notes/new.md", content="All well."), "Recorded."],
    )
    job = await lab.finish(await lab.start(trust=True))

    lead, coder, scribe = "claude-sonnet-5-5", "openai/gpt-5.6-sol", "openai/gpt-6.1-terra"
    models = [request.body["model"] for request in lab.model.requests]
    assert models == [lead, coder, coder, lead, lead, lead, lead, scribe, scribe, lead]
    assert [output.split("\n")[1] for output in await outputs_of(job)] == ["Changed.", "Clean.", "Recorded."]
    assert (lab.read("code.c"), lab.read(lab.user_home / "notes/new.md")) == ("better\n", "All well.")


async def test_the_reviewer_cannot_change_a_file_by_any_route_even_with_auto(lab, team):
    routes = [*overwrites("code.c"), call("write", filePath="new", content="x"), bash("echo x >code.c")]
    routes += [Call("shell", {"cmd": "rm code.c"}), task("change", "coder")]
    team(go=[task("review", "reviewer")], review=[routes])
    job = await lab.finish(await lab.start(auto=True))

    (reviewer,) = await lab.children(job)
    assert [output[:17] for output in await outputs_of(reviewer)] == ["Permission denied"] * len(routes)
    offered = {tool["name"] for tool in lab.model.requests[1].body["tools"]}
    assert not offered & {"write", "edit", "apply_patch", "bash", "task"}
    assert (lab.read("code.c"), lab.read("new")) == ("kept\n", None)


async def test_the_scribe_cannot_overwrite_a_note(lab, team):
    commands = [f"sed -i s/kept/changed/ {NOTE}", f"echo changed >{NOTE}"]
    team(go=[task("record", "scribe")], record=[overwrites(NOTE), *map(bash, commands)])
    job = await lab.start(trust=True)
    for command in commands:
        request = await lab.request(job)
        assert request.title == f"bash: {command}"
        await lab.outlast.reject(request.id)
    await lab.finish(job)

    (scribe,) = await lab.children(job)
    assert [output[:17] for output in await outputs_of(scribe)][:5] == ["Permission denied"] * 5
    assert lab.read(lab.user_home / "notes/old.md") == "kept\n"
