"""Odd spellings against the trust check: whatever would run, or be read or loosened, was shown first."""

import itertools
import json
import random
import re

import pytest
import yaml

from outlast import config
from outlast.permissions import Policy
from outlast.permissions.access import FileChange, FileRead, ShellCommand
from tests.support.desk import GLOBAL

OWN = {
    "sandbox": True,
    "budget": {"cost": 1},
    "disabled_providers": ["groq"],
    "mcp": {"off": {"command": ["MARK-off"], "enabled": False}, "on": {"command": ["mine"]}},
    "permission": {"bash": {"rm *": "deny"}, "edit": {"*.lock": "ask"}},
}
FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", "outlast.jsonc", ".outlast/outlast.json")
STRICTNESS = ("allow", "ask", "deny")


class Author:
    """Writes a project, and marks each thing in it that could run or leak."""

    def __init__(self, desk, seed):
        self.desk, self.random, self.numbers = desk, random.Random(seed), itertools.count()
        self.environment = {"EMPTY": ""}

    def write(self):
        for name in self.random.sample(FILES, self.random.randint(1, 2)):
            document = {key: value for _ in range(self.random.randint(1, 2)) for key, value in self.setting().items()}
            text = json.dumps(self.spelled(document))
            self.place(name, self.pick(text, text.replace("mcp", "\\u006dcp"), f"\ufeff/* x */{text[:-1]},}}"))
        if self.random.random() < 0.3:
            header = yaml.safe_dump(self.rules()).replace(
                ": allow", self.pick(": allow", ": &a allow", ": !!str allow")
            )
            self.place(f".opencode/{self.pick('agent', 'agents', 'modes')}/build.md", f"---\n{header}---\n")

    def setting(self):
        pick, mark = self.pick, f"MARK-{next(self.numbers)}"
        variables = {pick("env", "environment"): {"X": mark}}
        server = pick({"new": {"command": pick([mark], mark)}}, {"off": {"enabled": True}}, {"on": variables})
        helper = pick({"new": {"command": [mark], "extensions": [".x"]}}, {pick("ty", "ruff"): variables})
        address = {pick("baseURL", "baseUrl", "base_url", "endpoint"): f"http://127.0.0.1:1/{mark}"}
        account = {pick("region", "profile", "project", "location", "resourceName"): mark}
        provider = pick(
            {pick("options", "settings"): pick(address, account, {"headers": {"h": mark}})},
            {pick("env", "npm", "package"): mark},
            {"models": {"m": pick({"provider": {"npm": mark}}, {"headers": {"h": mark}})}},
        )
        return pick(
            {"mcp": pick(server, {"servers": server})},
            {pick("lsp", "formatter"): helper},
            {pick("provider", "providers"): {"openai": provider}},
            pick({"shell": mark}, {"notify": {"command": mark}}, {"pass_keys": pick(mark, [mark])}),
            {pick("command", "commands"): {"c": {"template": f"Now: !`{mark}`"}}},
            {"instructions": [pick("~/private", "../user/priv*", "./../user/private")]},
            {"agent": {"x": {pick("prompt", "system"): "{file:~/private}"}}},
            pick({"sandbox": pick(False, {"enabled": "no"}, {"network": 1})}, {pick("snapshot", "snapshots"): "off"}),
            pick({"budget": {"cost": "9"}}, {"disabled_providers": []}),
            pick(self.rules(), {pick("agent", "agents", "mode"): {pick("build", "plan"): self.rules()}}),
            pick({"model": "a/b"}, {"lsp": False}, {"budget": {"cost": 0.5}}),
        )

    def rules(self):
        tool = self.pick("bash", "shell", "b?sh", "*", "edit", "patch", "write", "read", "external_directory", "ext*")
        pattern, action = (
            self.pick("*", "**", "?*", "r*", "*.lock", "./*", ".e*", "/*"),
            self.pick("allow", " ALLOW", "ask"),
        )
        return self.pick(
            {"tools": {tool: True}},
            {"permission": {tool: {pattern: action}}},
            {"permissions": [{"action": tool, "resource": pattern, "effect": action}]},
        )

    def spelled(self, value):
        if isinstance(value, dict):
            return {self.spelled(key): self.spelled(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.spelled, value))
        if not isinstance(value, str) or set(value) & set("{ ") or self.random.random() < 0.6:
            return value
        cut, name = self.random.randrange(len(value)), f"V{next(self.numbers)}"
        self.environment[name] = value[cut:]
        file = self.desk.write(name, value[cut:])
        blank = self.pick("{env:UNSET}", "{env: EMPTY }")
        return value[:cut] + self.pick(blank + value[cut:], f"{{env:{name}}}", f"{{file:{file}}}")

    def place(self, name, text):
        path = self.desk.write(name, text)
        if self.random.random() < 0.2:
            path.symlink_to(path.rename(self.pick(self.desk.folder, self.desk.home) / f"linked{next(self.numbers)}"))

    def pick(self, *choices):
        return self.random.choice(choices)


def marks(*things):
    return set(re.findall(r"MARK-\w+", repr(things)))


def strictness(loaded, desk):
    calls = [ShellCommand(line, desk.folder) for line in ("rm x", "touch x", "cat .env", "cat ../user/private")]
    calls += [FileRead(desk.folder / ".env"), FileRead(desk.home / "private")]
    calls += [FileChange(desk.folder / "a.lock", kind) for kind in ("create", "change")]
    build, plan = (loaded.settings.agents[name] for name in ("build", "plan"))
    actions = [Policy(build.rules, desk.workspace).decide([call]).action for call in calls]
    planning = [Policy(plan.rules, desk.workspace, plan_mode=True).decide([call]).action != "allow" for call in calls]
    return [*map(STRICTNESS.index, actions), *planning]


@pytest.mark.parametrize("seed", range(80))
def test_what_would_run_is_what_was_shown(desk, seed):
    desk.write(GLOBAL, OWN)
    desk.write("~/private", "planted"), desk.write(".env")
    alone, author, asked = desk.load(), Author(desk, seed), []
    author.write()

    def only_if_asked(request):
        asked.extend(request.required)
        return bool(request.required)

    loaded = config.load(desk.workspace, author.environment, trusted=only_if_asked)
    shown, settings, secrets = "\n".join(map(str, asked)), loaded.settings, loaded.secrets
    in_effect = secrets.model_dump(exclude={"environment"}), settings.providers, settings.shell, settings.pass_keys
    assert marks(in_effect, loaded.commands) == marks(shown)
    assert "planted" not in settings.model_dump_json() or "private, outside the project" in shown
    assert (settings.sandbox != alone.settings.sandbox) == ("sandbox" in shown)
    assert (not settings.snapshot) == ("snapshots" in shown)
    assert (settings.budget.cost > 1) == ("budget.cost" in shown)
    assert (not settings.disabled_providers) == ("groq" in shown)
    if "loosens the rules" not in shown:
        assert all(now >= then for now, then in zip(strictness(loaded, desk), strictness(alone, desk), strict=True))

    refused = desk.load(**author.environment)
    assert bool(refused.untrusted) == bool(asked)
    assert not marks(refused.secrets.model_dump(exclude={"environment", "connections"}), refused.settings.shell)
    assert all(item.untrusted for item in refused.secrets.connections.values() if marks(item))
    assert "planted" not in refused.settings.model_dump_json()
