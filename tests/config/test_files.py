"""Finding, reading and merging configuration."""

import os
from pathlib import Path

import pytest

from outlast import config
from outlast.base.errors import ConfigError
from outlast.base.home import Home
from outlast.config import lint
from outlast.config.syntax.located import read_text
from tests.support.desk import GLOBAL

AS_TYPED = """\ufeff// Mine. See https://example.com/* and {env:UNSET} {file:missing}
{
  /* the model */ "model": "a/b/c", // with slashes
  "instructions": [],
  "permission": { "bash": { "*": "ask", "git *": "allow", }, },
}
""".replace("\n", "\r\n")


def test_a_file_as_people_save_it_reads_like_a_clean_one(desk):
    desk.write("opencode.json", AS_TYPED)
    loaded = desk.load()
    assert (loaded.settings.model.model_id, loaded.warnings) == ("b/c", [])
    assert [desk.action("bash", line) for line in ("git log", "make")] == ["allow", "ask"]


def test_each_source_lies_on_top_of_the_one_before(desk):
    named = desk.write("~/named.json", {})
    names = [GLOBAL, "~/named.json", "opencode.json", "sub/opencode.jsonc", "sub/.opencode/opencode.json"]
    names += [".opencode/opencode.json", "~/.config/outlast/outlast.jsonc", "outlast.jsonc"]
    (desk.folder / "sub").mkdir()
    for number, name in enumerate(names):
        desk.write(name, {"model": f"p/m{number}"})
        assert desk.load("sub", OPENCODE_CONFIG=str(named)).settings.model.model_id == f"m{number}"
    assert desk.load(OPENCODE_CONFIG_CONTENT='{"model": "p/last"}').settings.model.model_id == "last"


def test_objects_merge_deeply_and_instructions_add_up(desk):
    desk.write("a.md", "A")
    desk.write("b.md", "B")
    desk.write(GLOBAL, {"agent": {"x": {"steps": 3, "prompt": "old"}}, "instructions": ["a.md"]})
    desk.write("opencode.json", {"agent": {"x": {"prompt": "new"}}, "instructions": ["b.md"]})
    settings = desk.load().settings
    assert (settings.agents["x"].steps, settings.agents["x"].prompt) == (3, "new")
    assert [item.text for item in settings.instructions] == ["A", "B"]


def test_the_first_name_of_instructions_that_exists_wins(desk):
    for name in ("CLAUDE.md", "sub/CLAUDE.md"):
        desk.write(name, name)
    assert [item.text for item in desk.load("sub").settings.instructions] == ["CLAUDE.md", "sub/CLAUDE.md"]
    desk.write("AGENTS.md", "\ufeffagents")
    assert [item.text for item in desk.load("sub").settings.instructions] == ["agents"]


def test_the_two_dialects_are_read_key_by_key(desk):
    v1 = {"agent": {"x": {"prompt": "one", "steps": 2}}, "permission": {"edit": "deny"}}
    v2 = {
        "agents": {"x": {"system": "two", "model": "p/m#high"}, "plan": {"disabled": True}},
        "permissions": [{"action": "shell", "resource": "rm *", "effect": "deny"}],
        "providers": {"p": {"settings": {"baseURL": "http://127.0.0.1:1/v1"}, "headers": {"x": "y"}}},
    }
    desk.write(GLOBAL, v1 | v2)
    loaded = desk.load()
    agent = loaded.settings.agents["x"]
    assert (agent.prompt, agent.steps, agent.model.variant) == ("two", 2, "high")
    assert "plan" not in loaded.settings.agents
    assert loaded.secrets.connections["p"].headers == {"x": "y"}
    assert (desk.action("bash", "rm x"), desk.action("edit", "f")) == ("deny", "deny")


def test_a_substituted_value_cannot_break_the_syntax_and_a_key_stays_out_of_the_settings(desk):
    key = 'sk-with"quote\\and-slash'
    desk.write("~/.config/opencode/prompt.txt", 'Say "hi".\n')
    agents = {"x": {"prompt": "{file:prompt.txt}", "description": "{env:KEY}"}}
    desk.write(GLOBAL, {"provider": {"p": {"options": {"apiKey": "{env:KEY}"}}}, "agent": agents})
    loaded = desk.load(KEY=key)
    assert loaded.secrets.connections["p"].api_keys == (key,)
    assert loaded.settings.agents["x"].prompt == 'Say "hi".'
    assert "sk-with" not in loaded.settings.model_dump_json()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"a": "{env:KEY}"\n"b": 1}', r"opencode.json:3"),
        ('{\n\n"model": "{env:KEY}"}', r"opencode.json:3: model: .*provider/model"),
        ('{"tool_output": {\n"max_lines": "many"}}', r"opencode.json:2: tool_output.max_lines"),
        ('{\n"permission": {\n"bash": "maybe"}}', r'opencode.json:3: .*"allow", "ask" or "deny"'),
        ('{\n"model": "{file:nowhere}"}', r"opencode.json:2: .*no such file"),
        ('{"budget": {\n"costs": 5}}', r"opencode.json:2: budget.costs: there is no such setting"),
        ('{\n"default_agent": "explore"}', r"opencode.json:2: 'explore' cannot lead"),
        ("[]", r"opencode.json:1"),
        ('{"a": ' + "[" * 100_000, r"opencode.json:1"),
        (" " * 3_000_000, r"opencode.json: .*limit"),
    ],
    ids=range(10),
)
def test_an_error_names_the_file_the_line_and_the_cause_and_no_secret(desk, text, message):
    desk.write("opencode.json", text)
    with pytest.raises(ConfigError, match=message) as error:
        desk.load(KEY="sk-planted-0123456789")
    assert "planted" not in str(error.value)


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"permision": {"bash": "deny"}}, 'Did you mean "permission"'),
        ({"permission": {"bsh": "deny"}}, 'there is no tool "bsh". Did you mean "bash"'),
        ({"permission": {"bash": {"rm *": "deny", "*": "allow"}}}, '"rm *" can never apply'),
        ({"permission": {"task": {"explorer": "deny"}}}, 'no agent "explorer"'),
        ({"permission": {"external_directory": {"../x/*": "allow"}}}, "absolute paths"),
        ({"permission": {"read": {"*.{pem,key}": "deny"}}}, "only * and ?"),
        ({"permission": {"edit": {"vendor/": "deny"}}}, 'Write "vendor/*"'),
        ({"permission": {"bash": {"curl * | sh": "deny"}}}, "judged on its own"),
        ({"permission": {"webfetch": {"example.com": "deny"}}}, '"https://example.com/*"'),
        ({"permission": {"lsp": {"*.py": "deny"}}}, "takes no pattern"),
        ({"mcp": {"db": {"command": "x"}}, "permission": {"db_query": {"DROP *": "deny"}}}, "takes no pattern"),
        ({"permission": {"edit": {"~/../*": "deny"}}}, "this project's own files too"),
        ({"shell": "{env:UNSET}"}, "UNSET is not set"),
    ],
)
def test_what_loads_and_does_nothing_gets_a_warning(desk, settings, warning):
    path = desk.write(GLOBAL, settings)
    (found,) = desk.load().warnings
    assert warning in found and found.startswith(f"{path}:")


def test_a_denial_of_every_absolute_path_keeps_an_agent_in_its_project(desk):
    desk.write(GLOBAL, {"permission": {name: {"/**": "deny"} for name in ("read", "edit")}})
    assert [desk.action(tool, path) for path in ("a", "~/a") for tool in ("read", "edit")] == ["allow"] * 2 + [
        "deny"
    ] * 2


def test_an_unknown_model_is_pointed_out(desk):
    desk.write(GLOBAL, {"agent": {"x": {"model": "anthropic/claude-sonet-4-5"}}})
    loaded = desk.load(ANTHROPIC_API_KEY="key")
    (finding,) = config.model_findings(loaded.settings, loaded.secrets)
    assert finding.startswith("agent x:") and 'Did you mean "claude-sonnet-4-5"' in finding


@pytest.mark.parametrize(
    "settings",
    [
        {"mcp": {"x": {"type": "local", "command": ["x"]}}},
        {"provider": {"openai": {"options": {"baseURL": "http://127.0.0.1:1"}}}},
        {"agent": {"x": {"prompt": "{file:~/private}"}}},
        {"instructions": ["~/private"]},
        {"notify": {"command": "true"}},
    ],
)
def test_a_project_needs_trust_for_what_a_persons_own_file_does_not(desk, settings):
    desk.write("~/private", "text")
    desk.write(GLOBAL, settings).rename(desk.folder / "opencode.json")
    assert desk.load().untrusted
    (desk.folder / "opencode.json").rename(desk.workspace.resolve(GLOBAL))
    assert not desk.load().untrusted


def test_trust_lasts_until_those_settings_change(desk, tmp_path):
    remembered = config.TrustStore(Home.open(tmp_path / "home"))
    desk.write("opencode.json", {"shell": "zsh"})
    config.load(desk.workspace, {}, trusted=remembered.remember)
    desk.write("opencode.json", {"model": "a/b", "shell": "zsh"})
    assert not config.load(desk.workspace, {}, trusted=remembered.knows).untrusted
    desk.write("opencode.json", {"shell": "./mine"})
    assert config.load(desk.workspace, {}, trusted=remembered.knows).untrusted


def test_a_pipe_is_read_whole_and_what_has_no_end_is_refused():
    reading, writing = os.pipe()
    os.write(writing, b"a\r\nb\n")
    os.close(writing)
    with os.fdopen(reading):
        assert read_text(Path(f"/dev/fd/{reading}")) == "a\nb\n"
    with pytest.raises(ConfigError, match="1,000,000 bytes"):
        read_text(Path("/dev/zero"))


def test_only_rules_that_begin_alike_are_compared(desk, monkeypatch):
    compared, covers = [], lint.covers
    monkeypatch.setattr(lint, "covers", lambda *pair: compared.append(pair) or covers(*pair))
    rules = {"git": "deny"} | {f"program-{number:03} *": "deny" for number in range(200)} | {"git *": "allow"}
    desk.write(GLOBAL, {"permission": {"bash": rules}})
    assert '"git" can never apply' in str(desk.load().warnings) and len(compared) < 200
