"""Rules in their three spellings, read into one ordered list."""

from collections.abc import Iterator
from typing import get_args

from outlast.config.syntax.located import Table
from outlast.contracts.settings import Action, Rule, Standing

_OTHER_NAMES = {"shell": "bash", "subagent": "task", "patch": "edit", "apply_patch": "edit", "multiedit": "edit"}


def read_rules(section: Table, layer: int, standing: Standing) -> list[Rule]:
    """Those of a file's top level, or of one agent. `permission` overrides `tools`, and V2's list overrides both."""
    rules = [*_from_tools(section), *_from_map(section, "permission")]
    rules += _from_list(section) if isinstance(section.get("permissions"), list) else _from_map(section, "permissions")
    return [rule.model_copy(update={"layer": layer, "standing": standing}) for rule in rules]


def _from_tools(section: Table) -> Iterator[Rule]:
    tools = section.get("tools")
    if tools is None:
        return
    if not isinstance(tools, Table):
        raise section.error(["tools"], '"tools" must give true or false for each tool, such as `bash: false`.')
    switches = {name: {"true": "allow", "false": "deny"}.get(str(value).lower()) for name, value in tools.items()}
    for name, action in switches.items():
        if action is None:
            raise tools.error([name], f'the tool "{name}" must be true or false.')
    changing = [name for name in tools if name == "write" or _OTHER_NAMES.get(name, name) == "edit"]
    creates_only = switches.get("write") == "allow" and switches.get("edit") == "deny"
    for name, action in switches.items():
        if name not in changing or (creates_only and name in ("write", "edit")):
            yield _rule(tools, name, name, "*", action)
        elif name == changing[-1] and not creates_only:  # As in OpenCode, they are one switch and the last sets it.
            yield _rule(tools, name, "edit", "*", action)


def _from_map(section: Table, key: str) -> Iterator[Rule]:
    rules = section.get(key)
    if not isinstance(rules, Table):
        yield from [] if rules is None else [_rule(section, key, "*", "*", rules)]
        return
    for permission, value in rules.items():
        if isinstance(value, Table):
            yield from (_rule(value, pattern, permission, pattern, action) for pattern, action in value.items())
        else:
            yield _rule(rules, permission, permission, "*", value)


def _from_list(section: Table) -> Iterator[Rule]:
    for index, item in enumerate(section["permissions"]):
        fields = item if isinstance(item, Table) else {}
        permission, pattern = fields.get("action"), fields.get("resource", "*")
        if not (isinstance(permission, str) and isinstance(pattern, str)) or fields.keys() - {
            "action",
            "resource",
            "effect",
        }:
            raise section.error(["permissions", index], 'each rule must have just "action", "resource" and "effect".')
        yield _rule(item, "action", permission, pattern, item.get("effect"))


def _rule(table: Table, key: str, permission: str, pattern: str, action: object) -> Rule:
    spelled = action.strip().lower() if isinstance(action, str) else None
    if spelled not in get_args(Action):
        raise table.error([key], f'the rule for "{permission}" must say "allow", "ask" or "deny".')
    fields = {"permission": _OTHER_NAMES.get(permission, permission), "pattern": pattern, "action": spelled}
    return Rule.model_validate(fields | {"origin": table.where(key)})
