"""A playbook as it happens: what its script says, and in a terminal a bar. Its jobs' own steps are left out."""

import re
from collections import Counter
from collections.abc import Sequence

from rich.console import Console
from rich.live import Live
from rich.text import Text

from outlast.base.text import one_line
from outlast.clients.cli.output.glance import progress_bar
from outlast.clients.cli.output.narration import Narration
from outlast.clients.cli.output.terminal import err, styled
from outlast.clients.sdk import PartUpdate, SessionInfo, Update
from outlast.contracts.display import dollars
from outlast.contracts.transcript import Part, TextPart, ToolPart, ToolRunning

_ITEM_DONE = re.compile(r"(?m)^\[\d+/\d+\] (.*): done$")


class PlaybookProgress(Narration):
    def __init__(self, session_id: str, words: Console, earlier: Sequence[Part] = ()) -> None:
        """`earlier`: what it had said before it was resumed. The items that were done then are left out."""
        super().__init__(session_id, words)
        self._bar = Live(console=err, transient=True, auto_refresh=False, redirect_stdout=False)
        self._shown = {part.id for part in earlier}
        said = "\n".join(part.text for part in earlier if isinstance(part, TextPart) and part.phase == "commentary")
        self._done_before = Counter(_ITEM_DONE.findall(said))
        self._titles: dict[str, str] = {}

    def show(self, update: Update) -> None:
        match update:
            case SessionInfo() if update.id == self._session_id:
                super().show(update)
                self._draw(update)
            case SessionInfo():
                self._titles[update.id] = update.title
            case PartUpdate(part=part) if part.session_id != self._session_id:
                return
            case PartUpdate(part=TextPart(phase="commentary") as part):
                for line in part.text.split("\n"):
                    self._say(line)
            case PartUpdate(part=TextPart(phase="final_answer")):
                self.end_line()
                super().show(update)
            case PartUpdate(part=ToolPart(tool="tell", state=ToolRunning() as state) as part):
                if part.id not in self._shown:
                    self._shown.add(part.id)
                    job, why = str(state.input.get("job")), str(state.input.get("prompt")).strip().partition("\n")[0]
                    title = one_line(self._titles.get(job, ""), 60)
                    named = f'"{title}" ({job[:12]})' if title else job[:12]
                    err.print(styled((f"Back to {named}: {one_line(why, 150).removesuffix(':')}", "dim")))

    def end_line(self) -> None:
        self._bar.stop()
        super().end_line()

    def facts(self, info: SessionInfo) -> list[str]:
        assert info.progress is not None
        return [*info.progress.in_words(info.state), dollars(info.total_cost, info.total_unpriced), info.id]

    def _say(self, line: str) -> None:
        if (done := _ITEM_DONE.fullmatch(line)) and self._done_before[done[1]]:
            self._done_before[done[1]] -= 1
        else:
            err.print(styled((line, "red" if line.startswith("[") and ": failed: " in line else "")))

    def _draw(self, info: SessionInfo) -> None:
        if err.is_terminal and info.state == "running":
            self._bar.start()
            self._bar.update(_bar(info), refresh=True)


def _bar(info: SessionInfo) -> Text:
    assert info.progress is not None
    now, facts = info.progress, [dollars(info.total_cost, info.total_unpriced)]
    ended, left = now.done + now.failed, now.queued + now.running
    if ended and left and info.total_cost:  # Those that are running count as half done.
        rest = info.total_cost / (ended + now.running / 2) * (now.queued + now.running / 2)
        facts.append(f"about {dollars(rest, False)} to go")
    return progress_bar(info, *facts)
