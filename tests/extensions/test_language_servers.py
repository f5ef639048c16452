"""Real clangd and ty, and formatters."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from outlast.activities.lsp import client, settings, watching
from outlast.activities.lsp.pool import LanguageServers
from outlast.activities.tools.files import aftercare
from outlast.base.home import Home
from outlast.config.programs import Launch
from outlast.contracts.extensions import Helper
from tests.support.programs import from_conda, from_npm, node_path
from tests.support.scripts import bash, call, task
from tests.support.waiting import until

BESIDE_PYTHON = Path(sys.executable).parent
C_PROJECT = {
    "state.h": "extern int counter;\nvoid tick(void);\n",
    "state.c": '#include "state.h"\n/* 한글 😀 */ int counter = 0;\nvoid tick(void) { counter++; }\n',
    "main.c": '#include "state.h"\n// counter is only mentioned here\n'
    "int shadow(void) { int counter = 1; return counter; }\n"
    'int main(void) { const char *s = "😀😀 값"; tick(); return counter + *s; }\n',
}


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """On a busy machine a server's first verdict takes longer than an edit waits. This reaches `direct` tests."""
    monkeypatch.setattr(aftercare, "_DIAGNOSTIC_SECONDS", 60)


def lsp(operation, **arguments):
    return call("lsp", operation=operation, **arguments)


def places(result):
    return [line.partition(": ")[0] for line in result.split("\n")]


def running(lab, name):
    children = psutil.Process(lab.stack.state.worker).children()
    return [
        child
        for child in children
        if name in child.name() and child.status() != "zombie" and child.cwd() == str(lab.folder)
    ]


@pytest.fixture
def c_project(lab):
    lab.put_on_path(from_conda("clangd", "clang-tools"))
    for name, text in C_PROJECT.items():
        lab.write(name, text)


async def test_a_reviewer_tells_a_globals_definition_from_its_references_on_the_leads_own_clangd(lab, c_project):
    lab.configure(agent={"reviewer": {"mode": "subagent", "tools": {"edit": False, "bash": False}}})
    questions = [lsp("goToDefinition", symbol="counter"), lsp("findReferences", symbol="counter")]
    lab.script(
        go=[lsp("documentSymbol", filePath="main.c"), [task("review", "reviewer") for _ in range(2)]],
        review=[questions],
    )
    await lab.finish(await lab.start())

    assert lab.told[0] == "main.c:3:5: function shadow\nmain.c:4:5: function main"
    definition, references = lab.requests_of("review")[-1].contents("tool")
    assert definition == "state.c:2:16: /* 한글 😀 */ int counter = 0;"
    assert places(references) == [
        "Declared at:",
        "state.c:2:16",
        "state.h:1:12",
        "Used at:",
        "main.c:4:57",
        "state.c:3:19",
    ]
    assert len(running(lab, "clangd")) == 1


async def test_positions_and_the_other_operations_and_a_restart_after_a_crash(lab, c_project):
    def after_a_crash(_request):
        running(lab, "clangd")[0].kill()
        return bash("true")

    await lab.run(
        lsp("goToDefinition", filePath="main.c", line=4, character=42),
        lsp("findReferences", filePath="main.c", line=3, symbol="counter"),
        lsp("hover", symbol="counter"),
        lsp("incomingCalls", symbol="tick"),
        lsp("workspaceSymbol", query="shadow"),
        lsp("hover", symbol="absent"),
        after_a_crash,
        call("edit", filePath="main.c", oldString="tick();", newString="undeclared++;"),
    )
    definition, local, hover, callers, found, absent, _, edited = lab.told
    assert (places(definition), places(local)) == (
        ["state.c:3:6"],
        ["Declared at:", "main.c:3:24", "Used at:", "main.c:3:44"],
    )
    assert "int" in hover and callers.endswith("function main") and found == "main.c:3:5: function shadow"
    assert absent.startswith("Error:") and "main.c:4:42: Use of undeclared identifier 'undeclared'" in edited


@pytest.mark.direct
async def test_an_edit_that_breaks_a_type_returns_the_error_and_the_fix_clears_it(lab):
    lab.put_on_path(BESIDE_PYTHON / "ty")
    lab.write("a.py", 'def double(n: int) -> int:\n    return n * 2\n\n인사 = "😀😀"; x = double(1)\n')
    await lab.run(
        call("edit", filePath="a.py", oldString="double(1)", newString='double("one")'),
        call("edit", filePath="a.py", oldString='"one"', newString="2"),
        lsp("findReferences", symbol="double"),
    )
    broken, mended, references = lab.told
    assert "\nty finds errors:\na.py:4:23: " in broken and "Expected `int`" in broken
    assert mended.endswith("\nty finds no errors in a.py.")
    assert places(references) == ["Declared at:", "a.py:1:5", "Used at:", "a.py:4:16"]


@pytest.mark.parametrize("manner", ["versions", "no versions"])
async def test_diagnostics_for_an_old_text_are_never_shown_and_an_idle_server_is_stopped(tmp_path, manner):
    command = (sys.executable, str(Path(__file__).with_name("slow_language_server.py")), manner)
    pool, file = LanguageServers(Home(tmp_path)), tmp_path / "a.slow"
    server = await pool.server(
        Launch(Helper(name="slow", command=command, extensions=(".slow",)), tmp_path), tmp_path, {}
    )
    verdicts = []
    for text, seconds in (("bad", 0.1), ("mended", 1), ("bad, promptly", 60)):
        file.write_text(text)
        verdicts.append(await server.diagnostics(file, seconds))
    assert verdicts[:2] == [None, None] and [item.message for item in verdicts[2]] == ["a bad word"]

    await pool.stop(idle_for=600)
    assert not server.has_ended
    await pool.stop(idle_for=0)
    assert server.has_ended


@pytest.mark.direct
async def test_a_server_that_does_not_start_costs_only_the_check_and_lsp_can_be_switched_off(lab):
    write = call("write", filePath="a.x", content="1")
    lab.configure(lsp={"broken": {"command": ["false"], "extensions": [".x"]}})
    assert "Created a.x.\na.x was not checked: broken does not start" in await lab.result(write)
    lab.put_on_path(BESIDE_PYTHON / "ty")
    lab.configure(lsp=False)
    assert await lab.result(call("write", filePath="a.py", content="x: int = ''")) == "Created a.py."
    assert "lsp" not in [tool["function"]["name"] for tool in lab.model.requests[-1].body["tools"]]


async def test_a_formatter_follows_an_edit_that_lands_once_even_across_a_crash(lab):
    lab.put_on_path(BESIDE_PYTHON / "ruff")
    lab.configure(formatter={"ruff": {"command": ["ruff", "format", "--no-cache", "$FILE"]}})
    lab.write("a; b.py", "x = [1]\n")
    lab.stack.arm("file.formatted")
    job = await lab.run(
        call("edit", filePath="a; b.py", oldString="1", newString="1,2"),
        call("write", filePath="c.py", content="y=1"),
        call("write", filePath="d.py", content="def"),
    )
    assert lab.stack.fired("file.formatted") and (lab.read("a; b.py"), lab.read("c.py")) == ("x = [1, 2]\n", "y = 1\n")
    assert lab.told[1] == "Created c.py.\nruff has reformatted c.py." and "ruff could not format d.py" in lab.told[2]
    await job.undo()
    assert lab.read("a; b.py") == "x = [1]\n"


def edit(path, old, new):
    return call("edit", filePath=path, oldString=old, newString=new)


@pytest.mark.direct
async def test_a_worktree_uses_a_sub_packages_own_ty_and_ruff_and_hears_what_commands_change(lab):
    rules = {"ty": {"initialization": {"configuration.rules.unresolved-reference": "ignore"}}}
    lab.configure(formatter=True, lsp=rules, permission="allow")
    lab.write(".gitignore", ".venv\nmade.py\n")
    lab.write("api/pyproject.toml", "[tool.ruff]\n")
    lab.commit_all()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv := lab.folder / "api/.venv"], check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    for name in ("ty", "ruff"):
        (venv / "bin" / name).symlink_to(BESIDE_PYTHON / name)
    await lab.run(
        call("write", filePath="api/a.py", content="import dep\nfrom made import v\na:int=v\nunknown\n"),
        bash(f"echo 'v = 1' >api/made.py; touch {packages}/dep.py"),
        edit("api/a.py", "a:", "b:"),
        bash("echo 'v = None' >api/made.py"),
        edit("api/a.py", "b:", "c:"),
        trust=True,
        worktree=True,
    )
    missing, _, found, _, changed = lab.told
    assert "ruff has reformatted" in missing and "`dep`" in missing and "`made`" in missing
    assert "ty finds no errors" in found and "`None` is not assignable" in changed


@pytest.mark.direct
async def test_the_projects_own_formatter_waits_for_trust_and_stays_out_of_a_sandboxed_job(lab):
    lab.configure(formatter=True, lsp=False)
    lab.write("web/package.json", '{"devDependencies": {"prettier": "3"}}')
    lab.write(".prettierrc", "{}")
    lab.write("web/node_modules/.bin/prettier", '#!/bin/sh\necho "// $(basename "$PWD")" >"$2"\n').chmod(0o755)
    assert "was not formatted" in await lab.result(call("write", filePath="web/a.ts", content="x"))
    await lab.result(call("write", filePath="web/src/b.ts", content="x"), trust=True)
    assert (lab.read("web/a.ts"), lab.read("web/src/b.ts")) == ("x", "// web\n")
    lab.configure(formatter=True, sandbox={"enabled": True})
    assert not any(
        is_used
        for helper, is_used in (await lab.outlast.project(lab.folder / "web", lab.environment)).formatters()
        if helper.name == "prettier"
    )


@pytest.mark.slow
@pytest.mark.direct
async def test_typescripts_errors_are_those_of_the_files_as_they_are_now(lab):
    lab.environment["PATH"] = node_path()
    lab.write("tsconfig.json", "{}")
    server = from_npm("typescript-language-server@5.3.0") / ".bin/typescript-language-server"
    lab.put_on_path(server)
    lab.write("node_modules/.keep").with_name("typescript").symlink_to(from_npm("typescript@5.9.3") / "typescript")
    await lab.run(
        call("write", filePath="a.ts", content='import {v} from "./made"\nconst a: number = v\n'),
        bash("echo 'export const v = 1' >made.ts"),
        edit("a.ts", "a:", "b:"),
        edit("a.ts", "b:", "c:"),
        bash("echo 'export const v = true' >made.ts"),
        edit("a.ts", "c:", "d:"),
        trust=True,
    )
    missing, _, found, again, _, changed = lab.told
    assert "Cannot find module" in missing and "no errors" in found and "no errors" in again
    assert "not assignable" in changed


def test_settings_are_found_by_section_however_they_are_written():
    given = {"python.analysis.mode": "strict", "python": {"path": "p"}, "check": 1}
    helper = Helper(name="rust", command=("/bin/rust-analyzer",), extensions=(), initialization=given)
    found = [settings.section(helper, name) for name in ("python", "python.analysis", "rust-analyzer.check", "other")]
    assert found == [{"analysis": {"mode": "strict"}, "path": "p"}, {"mode": "strict"}, 1, None]


def test_a_watcher_tells_what_came_changed_and_went_and_patterns_pick_from_that(tmp_path):
    for name in ("kept", "changed", "gone"):
        (tmp_path / name).touch()
    (watcher := watching.Watcher(tmp_path)).changes()
    (tmp_path / "changed").write_text("x")
    (tmp_path / "gone").rename(tmp_path / "go.mod")
    watcher.suspect([])
    assert [(path.name, event) for path, event in watcher.changes()] == [
        ("changed", "Changed"),
        ("go.mod", "Created"),
        ("gone", "Deleted"),
    ]
    globs = ("**/*.{mod,sum}", "go.[!x]od", f"{tmp_path}/**", "*/go.mod", "**/*.go")
    assert [watching.matches(glob, tmp_path / "go.mod", tmp_path) for glob in globs] == [True, True, True, False, False]


async def test_a_request_that_a_server_gives_up_is_made_again_and_a_language_has_the_protocols_name(tmp_path):
    command = (sys.executable, str(Path(__file__).with_name("busy_language_server.py")))
    pool, file = LanguageServers(Home(tmp_path)), tmp_path / "a.rb"
    server = await pool.server(
        Launch(Helper(name="busy", command=command, extensions=(".rb",)), tmp_path), tmp_path, {}
    )
    file.write_text("1")
    assert [item.message for item in await server.diagnostics(file, 60)] == ["ruby"]
    file.write_text("never")
    async with asyncio.timeout(20):
        assert await server.diagnostics(file, 60) is None
    await pool.stop(idle_for=0)


@pytest.mark.parametrize(("manner", "last"), [("willing", ["shutdown", "exit"]), ("deaf", ["shutdown"])])
async def test_a_server_gets_its_folders_and_is_asked_to_leave_before_it_is_killed(tmp_path, monkeypatch, manner, last):
    def has_gone(process):
        try:
            return process.status() == "zombie"
        except psutil.NoSuchProcess:
            return True

    monkeypatch.setattr(client, "_LEAVING_SECONDS", 0.5 if manner == "deaf" else 60)
    command = (sys.executable, str(Path(__file__).with_name("formal_language_server.py")), manner)
    pool, heard = LanguageServers(Home(tmp_path)), tmp_path / "heard"
    server = await pool.server(Launch(Helper(name="formal", command=command, extensions=()), tmp_path), tmp_path, {})
    child = psutil.Process(int((tmp_path / "child").read_text()))
    await until(lambda: '"folders"' in heard.read_text(), "the answer to its question")
    await pool.stop(idle_for=0)

    first, _, answer, *rest = map(json.loads, heard.read_text().splitlines())
    assert first["params"]["capabilities"]["workspace"]["workspaceFolders"] is True
    folders = [{"uri": tmp_path.as_uri(), "name": tmp_path.name}]
    assert answer["result"] == first["params"]["workspaceFolders"] == folders
    assert [message["method"] for message in rest] == last and server.has_ended
    await until(lambda: has_gone(child), "the end of the server's child")
