"""`sync`: store the signals that a workflow has received, and tell it where its session stands."""

from pydantic import AliasChoices, Field

from outlast.activities.model.step import next_step
from outlast.base.errors import UsageError
from outlast.base.text import clean_json
from outlast.contracts.reasons import Why
from outlast.contracts.record import Record
from outlast.contracts.session import SIGNAL_LIMIT, Briefing, Delivery, Labels, Signal, task_queue
from outlast.jobs import budgets, control, decisions, sleeping, states
from outlast.jobs.scope import Scope
from outlast.store import Transaction
from outlast.store.inbox import Input
from outlast.store.records import Stop
from outlast.store.requests import Decision, RequestKind

SIGNALS = (
    "steer",
    "follow_up",
    "suspend",
    "resume",
    "abort",
    "compact",
    "approve",
    "reject",
    "answer",
    "resolve",
    "event",
)
_DECIDES: dict[str, tuple[RequestKind, ...]] = {
    "approve": ("permission",),
    "reject": ("permission", "question"),
    "answer": ("question",),
    "resolve": ("unknown",),
}
_REQUEST_PREFIXES = ("per_", "que_")


class _Argument(Record, extra="forbid", coerce_numbers_to_str=True):
    id: str = Field("", max_length=200)
    """Names the request to decide, or else makes a repeat of this signal count once."""
    request: str = ""
    name: str = ""
    text: str = Field("", validation_alias=AliasChoices("text", "message"))
    answers: tuple[str, ...] = ()
    always: bool = False
    rerun: bool = False


def sync(tx: Transaction, delivery: Delivery, searchable: bool) -> Briefing:
    session_id = tx.sessions.get(delivery.session).id
    for signal in delivery.signals:
        take(tx, session_id, signal)
    session = tx.sessions.get(session_id)
    if session.terms.assignment and budgets.until_deadline(session) == 0:
        reason = Why.TIMED_OUT.because(f"It timed out after {session.terms.assignment.seconds:g} s.")
        control.stop(tx, session_id, Stop(state="failed", reason=reason))
    tx.sessions.heard_from_workflow(session_id)
    labels = Labels(agent=session.agent[:100], project=str(session.workspace.project)[-200:], root=session.root_id)
    return Briefing(
        title=session.title,
        queue=task_queue(tx.tenant, session.host) if session.host else None,
        status=states.status(tx, session_id),
        step=next_step(tx, session_id),
        is_scripted=bool(session.terms.script_id),
        due=tx.ledger.due(session_id),
        seconds_left=budgets.until_deadline(tx.sessions.get(session_id)),
        labels=labels if searchable else None,
        signals_stored=len(delivery.signals),
    )


def take(tx: Transaction, session_id: str, signal: Signal) -> None:
    """Each signal counts once, however often this activity is tried: a second `approve` could hit the next request."""
    if tx.inbox.has_seen(session_id, f"signal:{signal.key}"):
        return
    tx.inbox.mark_seen(session_id, f"signal:{signal.key}")
    notice = ""
    try:
        _obey(tx, session_id, signal)
    except UsageError as error:
        notice = f"The signal {signal.name!r} was not carried out. {error}"
    states.give_notice(tx, session_id, notice)


def _obey(tx: Transaction, session_id: str, signal: Signal) -> None:
    name = signal.name.replace("-", "_")
    if name not in SIGNALS:
        raise UsageError(f"The signals are: {', '.join(SIGNALS)}.")
    if name == "abort":
        control.stop(tx, session_id)
    elif name == "suspend":
        control.suspend(tx, session_id)
    elif not Scope.of(tx, session_id).settings.raw_signals:
        raise UsageError("control.raw_signals is off: use the outlast command.")
    elif name == "compact":
        control.compact(tx, session_id)
    elif name == "event":
        event = _parse(signal, "name")
        sleeping.send(tx, session_id, event.name, event.text, event.id)
    elif name in _DECIDES:
        _decide(tx, session_id, name, _parse(signal))
    else:
        _say(tx, session_id, name, _parse(signal), signal.key)


def _parse(signal: Signal, plain: str = "text") -> _Argument:
    """`plain` is the field that a string stands for."""
    if signal.argument is None:
        raise UsageError(f"Its argument is over the limit of {SIGNAL_LIMIT:,} bytes.")
    try:
        value = clean_json(signal.argument or "null")
        if signal.name == "answer" and isinstance(value, int | float):
            value = signal.argument
        return _Argument.model_validate({plain: value} if isinstance(value, str) else {} if value is None else value)
    except (ValueError, RecursionError):
        fields = ", ".join(_Argument.model_fields)
        raise UsageError(f"Its argument must be a JSON string, or an object with some of: {fields}.") from None


def _say(tx: Transaction, session_id: str, name: str, argument: _Argument, key: str) -> None:
    if argument.id and tx.inbox.has_seen(session_id, argument.id):
        return
    if argument.text.strip():
        item = Input(
            key=argument.id or key, text=argument.text, delivery="follow_up" if name == "follow_up" else "steer"
        )
        control.steer(tx, session_id, item)
    elif name != "resume":
        raise UsageError("It has no text.")
    if name == "resume":
        control.resume(tx, session_id)


def _decide(tx: Transaction, session_id: str, name: str, argument: _Argument) -> None:
    request_id, text, repeat_key = argument.request, argument.text, argument.id
    if repeat_key.startswith(_REQUEST_PREFIXES):
        request_id, repeat_key = repeat_key, ""
    elif not request_id and text and (name == "approve" or (name != "answer" and text.startswith(_REQUEST_PREFIXES))):
        request_id, text = text, ""
    if repeat_key and tx.inbox.has_seen(session_id, repeat_key):
        return
    if request_id and not request_id.startswith(_REQUEST_PREFIXES):
        raise UsageError(f"{request_id!r} is not the id of a request.")
    request = decisions.find(tx, request_id, _DECIDES[name], under=session_id)
    decision = {
        "approve": Decision(verdict="approved"),
        "reject": Decision(verdict="rejected", message=text),
        "answer": Decision(verdict="answered", answers=argument.answers or (text,)),
        "resolve": Decision(verdict="rerun" if argument.rerun else "continue", message=text),
    }[name]
    decisions.decide(tx, request.id, decision, always=argument.always and name == "approve")
    if repeat_key:
        tx.inbox.mark_seen(session_id, repeat_key)
