"""The transaction that begins a model call: replay it, put it off, or claim it."""

from collections.abc import Mapping
from dataclasses import replace

from outlast.activities import ground
from outlast.activities.model import failures
from outlast.activities.model.preparing import Unprepared
from outlast.activities.model.retries import Position
from outlast.activities.model.step import OpenStep, StepNote, abandon, remember_detour, replay, step_key
from outlast.contracts.steps import Reply, StepRef, Wait
from outlast.home import Home
from outlast.ids import new_id, now_ms
from outlast.jobs import budgets, changes, inputs, states
from outlast.jobs.scope import Scope
from outlast.store import Transaction
from outlast.store.inbox import Input
from outlast.store.ledger import Effect
from outlast.store.records import Usage
from outlast.transcript import AssistantMessage, MessagePath, MessageTime, NamedError, StepStartPart

_STEP_LIMIT = (
    "You have reached your limit of steps, and no more tools will run. "
    "Say what is done, what is left, and what should happen next."
)


def open_step(
    tx: Transaction, home: Home, ref: StepRef, as_of: int, screened: Mapping[str, str]
) -> OpenStep | Unprepared | Reply | Wait:
    """`screened`: the text of each input that the plugins have seen, by its key."""
    ground.check(tx.sessions.lineage(ref.session))
    session = tx.sessions.get(ref.session)
    effect = tx.ledger.find(step_key(ref.session, ref.step), as_of)
    if session.stop or not session.active or (effect and effect.state == "done"):
        return replay(tx, ref.session)
    if effect:
        return _take_up(tx, effect, as_of)
    arrived = inputs.ready(tx, ref.session)
    is_due = arrived or session.reply_due or session.context.summary_wanted
    if ref.step != session.step + 1 or tx.ledger.open(ref.session) or not is_due:
        return replay(tx, ref.session)
    root = tx.sessions.get(session.root_id)
    if limit := budgets.exhausted(tx, root) or home.lack_of_room():
        tx.sessions.change(root.id, hold=root.hold or limit)
    scope = Scope.of(tx, ref.session)
    if scope.held:
        return states.wait(tx, ref.session)
    unseen = [item for item in arrived if item.key not in screened and not item.synthetic]
    if not scope.job.inventory_id or (unseen and "on_message" in scope.inventory.hooks):
        return Unprepared(scope, unseen)
    arrived = [item.model_copy(update={"text": screened.get(item.key, item.text)}) for item in arrived]
    inputs.admit(tx, ref.session, arrived)
    changes.tell_of_undoing(tx, ref.session)
    return _begin(tx, scope, ref, as_of)


def _begin(tx: Transaction, scope: Scope, ref: StepRef, as_of: int) -> OpenStep:
    taken = tx.sessions.get(ref.session).steps_since_input + 1
    last_step = scope.agent.steps is not None and taken >= scope.agent.steps
    if last_step:
        inputs.say(tx, ref.session, Input(key="", text=_STEP_LIMIT, synthetic=True))
    session = tx.sessions.change(ref.session, step=ref.step, steps_since_input=taken)
    budgets.charge(tx, ref.session, Usage(steps=1))
    reply = AssistantMessage(
        id=new_id("msg"),
        session_id=session.id,
        parent_id=session.prompt_id,
        time=MessageTime(created=now_ms()),
        provider_id=session.model.provider_id,
        model_id=session.model.model_id,
        agent=session.agent,
        mode=session.agent,
        step=ref.step,
        path=MessagePath(cwd=str(session.workspace.directory), root=str(session.workspace.root)),
    )
    tx.transcripts.add_message(reply)
    tx.transcripts.add_part(StepStartPart.of(reply))
    detour = session.detour
    position = Position(model=detour.model, key=detour.key) if detour.until > now_ms() else Position()
    note = StepNote(reply_id=reply.id, last_step=last_step, position=position)
    request = f"{scope.job.settings_id} {session.agent} {session.model} {reply.id}"
    effect = tx.ledger.plan(step_key(ref.session, ref.step), session.id, "model", request, note)
    return OpenStep(replace(scope, lineage=tx.sessions.lineage(session.id)), tx.ledger.claim(effect, as_of), note)


def _take_up(tx: Transaction, effect: Effect, as_of: int) -> OpenStep | Reply | Wait:
    """A step that an earlier attempt claimed and did not commit."""
    note = effect.recall(StepNote)
    assert note is not None
    root = tx.sessions.get(tx.sessions.get(effect.session_id).root_id)
    # A failed try can be billed, and there may be hundreds. The step itself was counted when it began.
    if note.failures and (limit := budgets.exhausted(tx, root, steps=False)):
        tx.sessions.change(root.id, hold=root.hold or limit)
    step = OpenStep(Scope.of(tx, effect.session_id), tx.ledger.claim(effect, as_of), note)
    if effect.state == "sent":
        step = failures.record_crash(tx, step)
    if any(request.decision is None for request in tx.requests.about(effect.key)):
        tx.ledger.record(step.claim, step.note, "planned")
        return states.wait(tx, effect.session_id)
    remaining = step.note.not_before - now_ms()
    if step.scope.held or not step.scope.job.inventory_id or (remaining > 0 and not step.scope.session.outage):
        # Whoever resumes may change the model or add a message, and that needs a new step.
        abandon(tx, step.claim, step.note, NamedError.of("MessageAbortedError", "Suspended before the model replied."))
        return states.wait(tx, effect.session_id) if step.scope.held else replay(tx, effect.session_id)
    if remaining > 0:
        tx.ledger.record(step.claim, step.note, "planned")
        return states.wait(tx, effect.session_id, step.note.waiting_because, seconds=remaining / 1000)
    if step.scope.session.outage and any(not item.synthetic for item in inputs.ready(tx, effect.session_id)):
        # The wait may have lasted hours, and what the person said meanwhile must be in the request.
        abandon(tx, step.claim, step.note, NamedError.of("MessageAbortedError", "A message came during the wait."))
        remember_detour(tx, step)
        states.refresh(tx, effect.session_id)
        return replay(tx, effect.session_id)
    return step
