"""The last lines of `run` and `attach`. What should give a person pause comes last."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from outlast.base.text import one_line
from outlast.clients.cli.output.terminal import styled
from outlast.clients.sdk import Recap, SessionInfo
from outlast.contracts.display import not_merged
from outlast.contracts.reasons import Why

_MOST_NAMED = 12
_ABOUT_THE_CHECK = (Why.CHECK_PASSED, Why.NOT_MERGED, Why.CHECK_CANNOT_START)
_MARKS = {"added": " (new)", "deleted": " (deleted)", "modified": "", "renamed": " (was {})"}


def lines(recap: Recap, info: SessionInfo) -> Iterator[Text]:
    if files := _named([item.file + _MARKS[item.status].format(item.old_name) for item in recap.files], ", "):
        yield styled(f"Files changed: {files}" + ("" if recap.files_complete else ", and perhaps others"))
    elif recap.undone and recap.files_complete:
        yield styled(f"Its latest changes have been undone. To see what is left: outlast diff {info.id}")
    else:
        known = "No files changed this time, leaving ignored ones aside."
        yield styled((known if recap.files_complete else "Whether files changed is not known.", "dim"))
    if (check := recap.check) and info.reason_code not in _ABOUT_THE_CHECK:
        code = "" if check.exit is None else f" with exit code {check.exit}"
        said = {"passed": "passed when it last ran", "failed": f"last failed{code}", "not_run": "has not run"}
        yield styled((f"The check {said[check.result]}: {check.command}", "" if check.result == "passed" else "yellow"))
    yield from (styled((warning, "yellow")) for warning in _warnings(recap, info))


def _warnings(recap: Recap, info: SessionInfo) -> Iterator[str]:
    if recap.open_todos:
        yield f"Todos left open: {_named(recap.open_todos, '; ')}"
    if recap.unasked:
        yield f"Refused, since nobody was there to ask: {_named(recap.unasked, '; ')}"
    # A script has dealt with the jobs that failed. One that has failed itself names them, and `resume` lands the rest.
    subagents = [one for one in recap.subagents if not info.progress or one.state == info.state == "done"]
    for subagent in subagents[:_MOST_NAMED]:
        if subagent.state != "done":
            ending = "failed" if subagent.state == "failed" else "was aborted"
            yield f"A subagent {ending}: {subagent.title}, {subagent.id}. {one_line(subagent.reason, 200)}"
        if subagent.unmerged and subagent.id not in info.reason:
            yield not_merged(subagent.id, subagent.title, of_playbook=bool(info.progress))
    if len(subagents) > _MOST_NAMED:
        yield f"{len(subagents) - _MOST_NAMED} more subagents failed or were not merged: outlast sessions"
    if recap.changed_tests:
        yield f"The job changed existing tests: {_named(recap.changed_tests, ', ')}"
    if recap.changed_check:
        yield f"The job changed its own check: {_named(recap.changed_check, ', ')}"


def _named(items: Sequence[str], between: str) -> str:
    more = [f"and {len(items) - _MOST_NAMED:,} more"] * (len(items) > _MOST_NAMED)
    return between.join([*(one_line(item, 120) for item in items[:_MOST_NAMED]), *more])
