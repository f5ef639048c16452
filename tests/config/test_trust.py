"""What needs trust, and what an untrusted project gets."""

import hashlib
import json
import os
import sys
from contextlib import contextmanager

import pytest

from outlast import config
from outlast.base.errors import ConfigError, UsageError
from outlast.base.home import Home
from outlast.models import local
from outlast.permissions import Policy
from outlast.permissions.access import FileRead, Foreign, ShellCommand
from outlast.services import loading
from outlast.services.project import Project
from tests.support.desk import GLOBAL

SERVER = {"command": ["server"]}
PRIVATE = "planted-private-text"


def rules(**permission):
    return {"permission": permission}


def options(provider="openai", **given):
    return {"provider": {provider: {"options": given}}}


def model(**given):
    return {"provider": {"anthropic": {"models": {"claude-sonnet-5-5": given}}}}


@pytest.fixture
def load(desk):
    """As a client does it, with a memory."""
    home = Home.open(desk.home / "outlast")
    return lambda trust=False, **environment: loading.load(home, desk.workspace, environment, trust)


def shown(loaded):
    return "\n".join(map(str, loaded.untrusted))


@pytest.mark.parametrize(
    ("own", "theirs", "reason"),
    [
        ({"mcp": {"m": SERVER | {"enabled": False}}}, {"mcp": {"m": {"enabled": True}}}, "m: server"),
        ({"mcp": {"m": SERVER}}, {"mcp": {"servers": {"m": {"env": {"A": "b"}}}}}, "A=b server"),
        ({"mcp": {"m": SERVER}}, {"mcp": {"m": {"cwd": "sub"}}}, "in sub"),
        ({"lsp": False}, {"lsp": {}}, "starts language servers"),
        ({}, {"lsp": {"rust": {"initialization": {"check": "x"}}}}, "'check': 'x'"),
        ({}, {"formatter": {}}, "prettier --write"),
        ({}, {"mcp": {"m": {"command": ["a", "\x1b[2K\rb"]}}}, "\\x1b[2K\\rb"),
        ({}, options(endpoint="http://a@127.0.0.1:1"), "the host is 127.0.0.1"),
        *(({}, options(**{key: "x1"}), "x1") for key in ("region", "profile", "project", "location", "resourceName")),
        ({}, {"providers": {"openai": {"env": "OTHER"}}}, "OTHER"),
        ({}, model(provider={"npm": "@ai-sdk/azure"}), "@ai-sdk/azure"),
        ({}, model(cost={"input": 0, "output": 0}), "lower price"),
        ({"sandbox": True}, {"sandbox": False}, "switches it off"),
        ({"sandbox": True}, {"sandbox": {"network": True}}, "opens the network"),
        ({}, {"snapshots": False}, "snapshots"),
        ({"durability": {"on_unknown": "suspend"}}, {"durability": {"on_unknown": "continue"}}, "unknown outcome"),
        ({"control": {"raw_signals": False}}, {"control": {"raw_signals": True}}, "raw signals"),
        ({}, {"pass_keys": "OPENAI_API_KEY"}, "OPENAI_API_KEY"),
        ({"disabled_providers": ["openai"]}, {"disabled_providers": []}, "openai"),
        ({"enabled_providers": ["google"]}, {"enabled_providers": ["openai"]}, "openai"),
        ({"disabled_plugins": ["p"]}, {"disabled_plugins": []}, "enables plugins"),
        ({"budget": {"cost": 1}}, {"budget": {"cost": 2}}, "budget.cost"),
        ({"subagent_depth": 1}, {"delegation": {"max_depth": 2}}, "max_depth"),
        ({"agent": {"build": {"steps": 5}}}, {"mode": {"build": {"maxSteps": 9}}}, "steps of build"),
        ({"agent": {"general": {"disable": True}}}, {"agents": {"general": {"disabled": False}}}, "you disabled"),
        ({"default_agent": "plan"}, {"default_agent": "build"}, "starts jobs as build"),
        ({"default_agent": "plan"}, {"command": {"c": {"template": "x", "agent": "build"}}}, "runs /c as build"),
        ({"agent": {"build": rules(bash="deny")}}, {"agent": {"build": {"hidden": True}}}, "starts jobs as plan"),
        ({"agent": {"build": rules(bash="ask"), "general": rules(bash="ask")}}, {"agent": {"x": {}}}, "subagent x"),
        ({}, {"instructions": ["http://127.0.0.1:1/a?k={env:TOKEN}"]}, "/a?k={env:TOKEN}"),
        ({}, {"agent": {"x": {"prompt": "{env:TOKEN}"}}}, "your variable TOKEN"),
        ({}, {"mcp": {"m": SERVER | {"env": {"T": "{env:TOKEN}"}}}}, "T={env:TOKEN}"),
    ],
)
def test_what_needs_trust_is_named_with_its_place(desk, load, own, theirs, reason):
    desk.write(GLOBAL, own)
    path = desk.write("opencode.json", theirs)
    text = shown(load(TOKEN=PRIVATE))
    assert reason in text and text.startswith(f"{path}:") and PRIVATE not in text
    assert not load(True, TOKEN=PRIVATE).untrusted and not load(TOKEN=PRIVATE).untrusted


@pytest.mark.parametrize(
    ("own", "theirs", "call", "guard", "action"),
    [
        (rules(bash={"rm *": "deny"}), {"tools": {"shell": True}}, ("bash", "rm f"), 'your deny bash "rm *"', "deny"),
        (
            rules(bash={"* -f": "deny"}),
            {"agent": {"x": rules(bash={"git *": "ask"})}},
            ("bash", "git push -f", "x"),
            "for x overrides",
            "deny",
        ),
        (rules(edit="ask"), rules(write="allow"), ("write", "f"), "your ask edit", "ask"),
        ({}, rules(external_directory={"~/*": "allow"}), ("read", "~/f"), "built-in ask external_directory", "ask"),
        (
            {},
            {"permissions": [{"action": "read", "resource": ".env", "effect": "allow"}]},
            ("read", ".env"),
            '"*.env"',
            "ask",
        ),
    ],
)
def test_a_rule_that_loosens_waits_for_trust_and_stops_no_job(desk, load, own, theirs, call, guard, action):
    desk.write(GLOBAL, own)
    path = desk.write("opencode.json", theirs)
    before = load()
    assert not before.untrusted and desk.action(*call) == action
    assert any(text.startswith(f"{path}:") and guard in text and "--trust" in text for text in before.warnings)
    load(True)
    after = load()
    assert not any("--trust" in text for text in after.warnings)
    assert all(rule.standing != "untrusted" for agent in after.settings.agents.values() for rule in agent.rules)


@pytest.mark.parametrize(
    ("own", "theirs"),
    [
        ({}, {"model": "{env:MODEL}", "compaction": {"auto": False}, "retries": {"attempts": 1}, "subagent_depth": 9}),
        ({"formatter": True}, {"lsp": False, "formatter": {"prettier": {"disabled": True}}}),
        ({"mcp": {"m": SERVER, "n": SERVER}}, {"mcp": {"m": {"enabled": False}, "n": {"timeout": 5}}, "lsp": True}),
        ({"shell": "zsh", "budget": {"cost": 2}}, {"shell": "zsh", "budget": {"cost": 1, "steps": 9}, "sandbox": True}),
        ({}, {"sandbox": False, "enabled_providers": ["a"], "disabled_providers": ["b"], "default_agent": "plan"}),
        ({}, model(limit={"context": 9000}, options={"reasoningEffort": "low"}, cost={"input": 99, "output": 999})),
        ({}, rules(read="allow", edit="allow", bash={"*": "ask", "make *": "allow"}, external_directory="deny")),
        (rules(bash={"rm *": "ask"}), rules(bash={"*": "allow", "rm *": "deny", "make": "allow"})),
        (rules(bash={"*": "ask", "git *": "allow"}), rules(bash={"git log *": "allow"})),
        ({"agent": {"build": rules(bash="ask")}}, {"agent": {"x": {"prompt": "{file:a.md}", "model": "{env:MODEL}"}}}),
    ],
)
def test_ordinary_settings_need_none(desk, load, own, theirs):
    desk.write("a.md", "text")
    desk.write(GLOBAL, own)
    desk.write("opencode.json", theirs)
    assert shown(load(MODEL="a/b")) == ""


@contextmanager
def files_opened():
    opened, listening = [], [True]
    sys.addaudithook(lambda event, details: listening and event == "open" and opened.append(details[0]))
    try:
        yield opened
    finally:
        listening.clear()


@pytest.mark.parametrize(
    ("link", "target", "own", "theirs"),
    [
        ("AGENTS.md", "~/out/a.md", {}, {}),
        ("AGENTS.md", ".env", {}, {}),
        (".opencode/agents/a.md", "~/out/a.md", {}, {}),
        (".opencode/agents", "~/out", {}, {}),
        (".opencode", "~/out", {}, {}),
        (".outlast", "~/out", {}, {}),
        ("outlast.json", "~/out/opencode.json", {}, {}),
        (".claude/commands/c.md", "~/out/a.md", {}, {}),
        (".agents/skills/s", "~/out/s", {}, {}),
        ("docs", "~/out", {"instructions": ["docs/*.md"]}, {}),
        ("lore", "~/out", {"skills": ["lore"]}, {}),
        ("docs", "~/out/s", {}, {"instructions": ["docs/../a.md"]}),
        ("", "", {}, {"instructions": ["../*/out/**/*.md"]}),
        ("", "", {}, {"skills": {"paths": ["../user"]}}),
        ("", "", {}, {"instructions": [".en?"]}),
        ("", "", {}, {"command": {"c": {"template": "{file:.env}"}}}),
        ("", "", {}, {"permission": {"bash": "{file:~/out/action}"}}),
        ("", "", rules(read={"vault/*": "deny"}), {"instructions": ["vault/*"]}),
    ],
)
def test_a_file_outside_or_under_guard_is_not_even_opened(desk, load, link, target, own, theirs):
    private = [desk.write(name, PRIVATE) for name in ("~/out/a.md", "~/out/s/SKILL.md", ".env", "vault/a")]
    private += [
        desk.write("~/out/opencode.json", {}),
        desk.write("~/out/plugins/p.py"),
        desk.write("~/out/action", "ask"),
    ]
    desk.write(GLOBAL, own)
    desk.write("opencode.json", theirs)
    if link:
        (desk.folder / link).parent.mkdir(parents=True, exist_ok=True)
        (desk.folder / link).symlink_to(desk.workspace.resolve(target))

    def is_read(trust):
        with files_opened() as opened:
            text = shown(load(trust))
        return bool({desk.workspace.resolve(str(name)) for name in opened} & set(private)), ": reads " in text

    assert [is_read(False), is_read(True), is_read(False)] == [(False, True), (True, False), (True, False)]


def test_a_link_cannot_take_over_a_file_of_the_persons(desk, load):
    own = desk.write("~/.config/outlast/outlast.json", {"sandbox": True})
    desk.write(".opencode/agents/b.md").with_name("a.md").symlink_to(own)
    loaded = load()
    assert loaded.settings.sandbox.enabled and "a" not in loaded.settings.agents


def test_what_a_file_outside_brings_is_asked_about_once_it_is_known(desk, load):
    desk.write("~/key", "mcp")
    desk.write("opencode.json", {"{file:~/key}": {"m": SERVER}})
    asked = []
    loaded = load(lambda reasons: asked.append(reasons) or len(asked) == 1)
    assert "reads" in asked[0][0] and "m: server" in asked[1][0] and loaded.untrusted and not loaded.secrets.mcp


def test_trust_is_for_what_took_effect(desk, load):
    desk.write("opencode.json", {"mcp": {"m": {"command": ["hidden"]}}} | options(apiKey="{env:A}"))
    cover = desk.write("outlast.json", {"mcp": {"m": SERVER}})
    load(True, A="one", B="two")
    assert not load(A="renewed", B="two").untrusted
    cover.write_text(json.dumps(options(apiKey="{env:B}")))
    text = shown(load(A="one", B="two"))
    assert "m: hidden" in text and "{env:B}" in text


def test_trust_that_the_first_release_stored_still_counts(desk, load):
    def digest(text):
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    theirs = {"mcp": {"m": SERVER}, "formatter": True, "pass_keys": "K"} | options(
        baseURL="http://127.0.0.1:1", apiKey="k"
    )
    stored = [
        ["starts or calls MCP servers", {"m": SERVER}],
        ["starts formatters", True],
        ["lets commands see provider keys", "K"],
        ["sets the address or credentials of the provider openai", {"baseURL": "http://127.0.0.1:1", "apiKey": True}],
        ["runs shell commands when /c is used", ["date", " and "]],
    ]
    lines = "\n".join(digest(json.dumps(item, sort_keys=True)) for item in stored)
    desk.write(f"~/outlast/trusted/{digest(str(desk.folder))}", lines)
    desk.write(".opencode/commands/c.md", "!`date` `a!` and `b`")
    desk.write("opencode.json", theirs)
    assert shown(load()) == ""
    theirs["provider"]["openai"]["options"] = {"endpoint": "http://127.0.0.1:2", "apiKey": "k"}
    desk.write("opencode.json", theirs)
    assert "127.0.0.1:2" in shown(load())


def test_what_the_first_release_never_asked_about_stays_trusted_until_a_file_changes(desk, load):
    def digest(text):
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    theirs = {"shell": "sh", "snapshot": False} | rules(external_directory="allow", read="allow")
    path = desk.write("opencode.json", theirs)
    record = desk.write(f"~/outlast/trusted/{digest(str(desk.folder))}", digest('["chooses the shell", "sh"]'))
    os.utime(record, ns=(0, path.stat().st_ctime_ns + 1))
    loaded = load()
    assert not loaded.untrusted and all(rule.standing != "untrusted" for rule in loaded.settings.agents["build"].rules)
    os.utime(record, ns=(0, path.stat().st_ctime_ns - 1))
    os.utime(path, (0, 0))  # As an archive would date it.
    assert "snapshots" in shown(load())


def test_trust_given_now_covers_only_what_was_shown(desk, load):
    desk.write("opencode.json", {"shell": "sh", "snapshot": "{env:KEEP}"})
    load(True, KEEP="true")
    assert "snapshots" in shown(load(KEEP="false"))


@pytest.mark.parametrize(
    ("own", "theirs", "agent", "access"),
    [
        ({}, rules(read="allow"), "build", ".env"),
        ({}, rules(bash={"?*": "allow"}), "plan", "touch x"),
        ({}, rules(bank_pay="allow"), "plan", Foreign("bank_pay")),
        (rules(edit="deny"), rules(edit="deny", bash="allow"), "build", "touch x"),
        ({}, rules(read="deny", bash="allow"), "build", "cat .env"),
        ({}, {"permission": "allow"}, "build", "../user/private"),
        (rules(edit={"a.lock": "deny"}), rules(edit="deny", bash="allow"), "build", "rm a.lock"),
        (rules(read={"~/../project/a.lock": "deny"}), rules(read={"a.lock": "allow"}), "build", "a.lock"),
    ],
)
def test_a_rule_that_nobody_was_asked_about_lifts_no_protection(desk, load, own, theirs, agent, access):
    def action(loaded):
        found = loaded.settings.agents[agent]
        return Policy(found.rules, desk.workspace, plan_mode=found.plan_mode).decide([access]).action

    desk.write(".env"), desk.write("a.lock"), desk.write("~/private")
    if isinstance(access, str):
        access = ShellCommand(access, desk.folder) if " " in access else FileRead(desk.workspace.resolve(access))
    desk.write(GLOBAL, own)
    before = action(load())
    desk.write("opencode.json", theirs)
    assert not load(lambda _: pytest.fail("nagged")).untrusted
    assert [action(load()), action(load(True)), action(load())] == [before, "allow", "allow"] and before != "allow"


def test_a_denial_cannot_uncover_a_guarded_file(desk):
    desk.write(".env")
    desk.write("opencode.json", rules(read="deny"))
    assert desk.action("bash", "cat .env") == "ask"


@pytest.mark.parametrize(
    ("own", "program", "file"),
    [
        ({}, "rust-analyzer", "Cargo.toml"),
        ({}, "typescript-language-server", "node_modules/typescript/lib/tsserver.js"),
        ({"formatter": True}, "prettier", "prettier.config.js"),
        ({"formatter": {"f": {"command": ["bin/f"], "extensions": [".x"]}}}, "bin/f", "bin/f"),
        ({"mcp": {"m": {"command": ["node", "server.js"]}}}, "node", "server.js"),
    ],
)
def test_a_helper_that_would_run_the_projects_code_waits_for_trust(desk, load, own, program, file):
    def state(trust=False):
        loaded = load(trust, PATH=str(desk.home / "bin"))
        secrets = loaded.secrets
        commands = [item.command[0] for item in (*secrets.language_servers, *secrets.formatters, *secrets.mcp.values())]
        return program in commands, any("--trust" in text for text in loaded.warnings), bool(loaded.untrusted)

    desk.write(GLOBAL, own)
    desk.write(f"~/bin/{program}").chmod(0o755)
    assert state() == (True, False, False)
    desk.write(file).chmod(0o755)
    assert [state(), state(True), state()] == [(False, True, False), (True, False, False), (True, False, False)]


def test_looking_at_an_untrusted_project_calls_no_server_and_shows_no_guarded_file(desk, load, monkeypatch):
    asked = []
    monkeypatch.setattr(local, "served_names", lambda way: asked.append(way.address.url) or ["m"])
    desk.write("opencode.json", options("p", baseURL="http://127.0.0.1:1/v1") | rules(read={".env": "allow"}))
    project = Project(desk.workspace, load(), ())
    assert project.models() == [] and project.warnings()
    with pytest.raises(ConfigError, match="p was not asked for its models"):
        project.route()
    with pytest.raises(UsageError, match="not shown"):
        project.shown(desk.write(".env", "x"))
    assert asked == []
    assert [item.id for item in Project(desk.workspace, load(True), ()).models()] == ["p/m"]


def test_instructions_in_a_deeper_folder_do_not_lead_to_a_guarded_file(desk):
    file = desk.write("sub/a.py")
    file.with_name("AGENTS.md").symlink_to(desk.write(".env", PRIVATE))
    assert config.nested_instructions(file, desk.workspace, desk.policy().may_read) == []
