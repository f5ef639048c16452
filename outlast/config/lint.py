"""What loads, and does not do what its author meant."""

import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from outlast.base.errors import ConfigError
from outlast.contracts.settings import Agent, Rule, Secrets, Settings
from outlast.contracts.transcript import ModelRef
from outlast.contracts.workspace import Workspace
from outlast.models import catalogue, default_model, route
from outlast.models.providers import known
from outlast.models.routes import listed
from outlast.permissions import Policy
from outlast.permissions.access import FileChange, FileRead
from outlast.permissions.patterns import covers, is_catch_all, matches, overlaps

_WITH_PATTERNS = (
    *("read", "edit", "write", "list", "glob", "grep", "bash", "task", "skill", "webfetch"),
    *("websearch", "external_directory", "doom_loop"),
)
_WITHOUT_PATTERNS = ("todowrite", "question", "lsp")
_ABOUT_PATHS = ("read", "edit", "write", "list", "external_directory")
_OPENCODE_ONLY = (
    "codesearch",
    "todoread",
    "plan_enter",
    "plan_exit",
    "execute",
)
_PERMISSIONS = (*_WITH_PATTERNS, *_WITHOUT_PATTERNS, *_OPENCODE_ONLY)


def rule_findings(rules: Sequence[Rule], agents: Collection[str], servers: Collection[str]) -> Iterator[str]:
    """`rules` were written together. A later file, or an agent, overrides earlier rules on purpose."""
    for rule in rules:
        if problem := _never_applies(rule, agents, servers):
            yield f"{rule.origin}: this rule can never apply: {problem}"
    shadowed: defaultdict[Rule, list[Rule]] = defaultdict(list)
    wide = [(at, _head(rule), rule) for at, rule in enumerate(rules) if "*" in rule.permission + rule.pattern][::-1]
    for index, rule in enumerate(rules):
        alike = (other for at, head, other in wide if at > index and rule.pattern.startswith(head))
        later = next((other for other in alike if _shadows(other, rule)), None)
        if later and later.action != rule.action:
            shadowed[later].append(rule)
    for later, (first, *others) in shadowed.items():
        more = f" and {len(others)} more" if others else ""
        yield (
            f'{first.origin}: the rule {first.permission} "{first.pattern}"{more} can never apply. Last match wins, '
            f'and {later.permission} "{later.pattern}" comes later ({later.origin}). Move that one up.'
        )


def lockouts(agent: Agent, workspace: Workspace) -> Iterator[str]:
    """A rule for a folder around the project meets the project's files too. In OpenCode it does not."""
    policy = Policy(agent.rules, workspace)
    for access in (FileRead(workspace.root / "a"), FileChange(workspace.root / "a", "change")):
        for check in policy.decide([access]).deciding:
            if check.action == "deny" and (rule := check.rule) and rule.pattern.startswith(("/", "~", "$")):
                yield (
                    f'{rule.origin}: the rule {rule.permission} "{rule.pattern}" denies this project\'s own files too. '
                    'To keep an agent in its project, deny "external_directory".'
                )


def _head(rule: Rule) -> str:
    """How all begins that it matches. Matching every pair of 2,000 rules would take many seconds."""
    return re.split(r"[*?]", rule.pattern)[0].rstrip(" ")


def _shadows(later: Rule, rule: Rule) -> bool:
    return covers(later.permission, rule.permission) and covers(later.pattern, rule.pattern)


def _never_applies(rule: Rule, agents: Collection[str], servers: Collection[str]) -> str | None:
    name = rule.permission
    if not any(matches(name, other) for other in _PERMISSIONS) and not name.startswith(tuple(servers)):
        return f'there is no tool "{name}".{_suggestion(name.lower(), _PERMISSIONS)}'
    # Nor do the tools of MCP servers and plugins.
    if not any(matches(name, other) for other in (*_WITH_PATTERNS, *_OPENCODE_ONLY)) and not is_catch_all(rule.pattern):
        return f'"{name}" takes no pattern.'
    if name == "task" and not any(matches(rule.pattern, agent) for agent in agents):
        return f'there is no agent "{rule.pattern}".{_suggestion(rule.pattern, agents)}'
    if name == "external_directory" and not rule.pattern.startswith(("/", "~", "$", "*")):
        return "outside directories are matched by their absolute paths."
    return pattern_problem(name, rule.pattern)


def pattern_problem(name: str, pattern: str) -> str | None:
    if name in _ABOUT_PATHS and re.search(r"\{[^{}]*,[^{}]*\}|^!|^\^|\\\.", pattern):
        return "a pattern knows only * and ?. Write a rule for each name."
    if name in (*_ABOUT_PATHS, "grep") and len(pattern) > 1 and pattern.endswith("/"):
        return f'no path ends with a slash. Write "{pattern}*".'
    if name == "bash" and re.search(r" (\|\|?|&&) |; ", pattern) and not re.search("['\"\\\\]", pattern):
        return "each command of a line is judged on its own. Write a rule for one of them."
    if name == "webfetch" and not any(overlaps(pattern, f"{scheme}://*/*") for scheme in ("http", "https")):
        return f'it is matched against a whole URL, such as "https://{pattern.split("://")[-1].rstrip("/*")}/*".'
    return None


def model_findings(settings: Settings, secrets: Secrets) -> Iterator[str]:
    users: defaultdict[ModelRef, list[str]] = defaultdict(list)
    try:
        users[default_model(settings, secrets)].append("the default model")
    except ConfigError as error:
        yield str(error)
    for agent in settings.agents.values():
        for ref in filter(None, (agent.model, *agent.fallback)):
            users[ref].append(f"agent {agent.name}")
    for ref, names in users.items():
        yield from (f"{', '.join(names)}: {problem}" for problem in _model_problems(ref, settings, secrets))


def _model_problems(ref: ModelRef, settings: Settings, secrets: Secrets) -> Iterator[str]:
    entry, built_in, provider = listed(ref, settings), known(ref.provider_id), settings.providers.get(ref.provider_id)
    configured = list(provider.models) if provider else []
    choices = [*configured, *(catalogue.names(built_in.vendor) if built_in and built_in.vendor else ())]
    if entry is None and choices and ref.model_id not in configured:
        yield f"the model {ref} is unknown, and so are its limits and price.{_suggestion(ref.model_id, choices)}"
    if entry and entry.is_retired:
        yield f"{ref} was due to be retired on {entry.retired_on}." + (
            f" Its successor is {entry.successor}." if entry.successor else ""
        )
    try:
        route(ref, settings, secrets)
    except ConfigError as error:
        yield str(error)


def _suggestion(name: str, choices: Collection[str]) -> str:
    return "".join(f' Did you mean "{near}"?' for near in difflib.get_close_matches(name, choices, n=1))
