"""Orders for playbooks: a person's own, and those behind `map`, `--attempts`, `--review` and `--pr`."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from outlast.base.errors import UsageError
from outlast.base.text import clean
from outlast.config import Loaded
from outlast.config.syntax.located import read_text
from outlast.contracts.playbook import Script
from outlast.contracts.workspace import Workspace
from outlast.jobs.orders import Order
from outlast.jobs.scope import Scope
from outlast.playbooks import library
from outlast.services.caller import Caller
from outlast.store.inbox import Input

MOST_ITEMS = 20_000
MOST_AT_ONCE = 100
_MOST_ATTEMPTS = 20
ARGUMENT_CHARACTERS = 5_000_000
_QUOTED_BY_GIT = re.compile(r'"((?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})+)"')


async def prepared(
    caller: Caller, order: Order, current: Scope | None, loaded: Loaded | None, workspace: Workspace
) -> Order:
    """With its script checked. A slash command that no template has may name a playbook."""
    name = (order.command or "").removeprefix("/")
    if loaded and name and name not in loaded.commands and (file := library.in_project(workspace).get(name)):
        script = library.find(str(file), {"arguments": order.prompt}, workspace)
        order = replace(order, script=script, command=None, prompt=f"/{name} {order.prompt}".strip())
    return replace(order, script=await checked(caller, order.script, current)) if order.script else order


async def checked(caller: Caller, script: Script, current: Scope | None) -> Script:
    """An edited script keeps the arguments that are not given again."""
    from outlast.playbooks import sandbox  # Slow to import, and seldom needed.

    if current and (earlier := current.session.terms.script_id):
        kept = await caller.store.read(lambda tx: tx.blobs.load(earlier, Script))
        script = script.model_copy(update={"args": kept.args | script.args})
    if sum(map(len, script.args.values())) > ARGUMENT_CHARACTERS:
        raise UsageError(f"A playbook's arguments may have {ARGUMENT_CHARACTERS:,} characters in all.")
    args = {clean(name): clean(value) for name, value in script.args.items()}
    script = script.model_copy(update={"name": clean(script.name), "source": clean(script.source), "args": args})
    if not script.is_shipped:
        await sandbox.check(script)
    return script


def items_from(file: Path, folder: Path) -> list[str]:
    return items_in(read_text(file, most_bytes=ARGUMENT_CHARACTERS), folder)


def items_in(text: str, folder: Path) -> list[str]:
    if "\0" in text:  # From `git ls-files -z` or `find -print0`.
        return text.removesuffix("\n").split("\0")
    return [_unquoted(line.removesuffix("\r"), folder) for line in text.split("\n")]


def _unquoted(item: str, folder: Path) -> str:
    """git prints a name with an accent in quotes, with escapes. Quoted text that names no file stays as it is."""
    if not (quoted := _QUOTED_BY_GIT.fullmatch(item)) or "\\" not in item:
        return item
    name = quoted[1].encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")
    return name if os.path.lexists(folder / name) and not os.path.lexists(folder / item) else item


def checked_items(items: Sequence[str]) -> str:
    """As the map's script takes them."""
    if isinstance(items, str):
        raise UsageError("The items must be a list of single lines.")
    if broken := next((item for item in items if "\n" in item), None):
        raise UsageError(f"The items must be a list of single lines, and this is not one: {broken[:100]!r}")
    if not (items := [item for item in items if item.strip()]):
        raise UsageError("There are no items. Give one on each line.")
    if len(items) > MOST_ITEMS:
        raise UsageError(f"There are over {MOST_ITEMS:,} items. Run them in several maps.")
    return "\n".join(items)


def for_map(prompt: str, items: Sequence[str], limit: int, group: int, until: str | None, check: str | None) -> Script:
    lines = checked_items(items)
    if not 1 <= limit <= MOST_AT_ONCE or group < 1:
        raise UsageError(f"From 1 to {MOST_AT_ONCE} jobs can run at once, each on at least one item.")
    if not all(command is None or command.strip() for command in (until, check)):
        raise UsageError("The command to check with is empty.")
    texts = {"prompt": prompt, "items": lines, "until": until or "", "check": check or ""}
    return library.shipped("map", texts | {"limit": str(limit), "group": str(group)})


def wrapped(order: Order, item: Input, current: Scope | None) -> tuple[Input, Order]:
    """With attempts or a review, the prompt and its terms go to a playbook's jobs."""
    if order.other_models and not order.attempts:
        raise UsageError("Several models go with --attempts.")
    if order.attempts is None and not order.review:
        return item, order
    if current or order.script or item.attachments or (order.attempts is not None and order.review):
        raise UsageError("Give either attempts or a review, for a new session, and with no image or PDF.")
    if order.attempts is not None and not 1 <= order.attempts <= _MOST_ATTEMPTS:
        raise UsageError(f"The number of attempts must be from 1 to {_MOST_ATTEMPTS}.")
    documents = item.documents[: None if order.answer_schema is None else -1]  # Each job demands the schema itself.
    given = {
        "prompt": "\n\n".join([item.text, *documents]),
        "until": order.until and clean(order.until),
        "schema": None if order.answer_schema is None else json.dumps(order.answer_schema),
        "attempts": order.attempts and str(order.attempts),
        "models": " ".join(map(str, (order.model or "-", *order.other_models))) if order.other_models else None,
    }
    script = library.shipped("review" if order.review else "attempts", {k: v for k, v in given.items() if v})
    order = replace(order, script=script, until=None, answer_schema=None, worktree=order.worktree or not order.review)
    return item.model_copy(update={"documents": ()}), order


def refuse_beside_pull(order: Order, current: Scope | None) -> None:
    if current or order.answer_schema is not None or (order.script and not order.script.is_shipped):
        raise UsageError("A pull request is for a new session, with no schema and no playbook of your own.")
    if order.pull and (order.pull.issue or order.pull.label) and (order.attempts or order.review):
        raise UsageError("Attempts and a review go with a prompt, not with an issue.")


def owned(order: Order, item: Input) -> tuple[Input, Order]:
    """The owner does the work itself, unless the order has a playbook for that, which then hands over to it."""
    terms, script = order.pull, order.script
    assert terms is not None
    if item.attachments:
        raise UsageError("A job for a pull request takes no image or PDF.")
    given = script.args if script else {}
    check = given.get("check") or given.get("until") or order.until or ""
    wishes = {
        "prompt": given.get("prompt") or "\n\n".join([clean(order.prompt), *item.documents]).strip(),
        "title": order.title,
        "until": "" if "items" in given and "{}" in check else clean(check),
        "checked": check * bool(script),
        "issue": terms.issue,
        "poll": terms.poll,
        "rounds": terms.rounds,
        "merge": terms.merges,
    }
    args = {name: str(value) for name, value in wishes.items() if value}
    if terms.label:
        script = library.shipped("watch", {"label": terms.label, "limit": str(terms.at_once)})
    if script:
        script = script.model_copy(update={"args": script.args | {"pr": json.dumps(args)}})
    order = replace(order, script=script or library.shipped("owner", args), until=None)
    return item.model_copy(update={"documents": ()}), order
