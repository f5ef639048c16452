"""The terminal UI, through Textual's pilot."""

import psutil
import pytest
from textual import events

from outlast.clients.demo.scripted import Reply
from outlast.clients.sdk import Budget, UsageError
from outlast.clients.tui.app import OutlastApp
from outlast.clients.tui.pasting import WholePastes
from outlast.clients.tui.seat import parse_budget
from outlast.clients.tui.suggestions import ranked
from tests.support.lab import KEY
from tests.support.screen import shows, text_on
from tests.support.scripts import bash, call, gated, task
from tests.support.waiting import until

SIZE = (120, 45)


async def say(pilot, words):
    pilot.app.focused.insert(words)
    await pilot.press("enter")


async def seen(app):
    await until(lambda: app.query("Card.-seen"), "the card to heed keys")


def burst(app, keys):
    """All at once, as a terminal delivers them: the pilot would rest after each."""
    for key in keys:
        app.post_message(events.Key("enter", None) if key == "\n" else events.Key("space" if key == " " else key, key))


def tui(lab, **options):
    return OutlastApp(lab.outlast, lab.folder, lab.environment, **options)


async def test_a_delegated_job_with_an_approval_a_steer_and_an_undo(lab):
    lab.configure(permission={"bash": {"touch *": "ask"}}, limit={"context": 100_000})
    lab.write("f", "old\n")
    todos = call("todowrite", todos=[{"content": "Mend it", "status": "in_progress"}])
    lab.script(
        go=[Reply(calls=[todos], reasoning="Let me plan."), task("work"), "Too soon.", "**All** done <b>[red]"],
        work=[
            call("edit", filePath="f", oldString="old", newString="new"),
            bash(f"touch g; echo li''ve; {gated('../go')}"),
        ],
    )
    app = tui(lab)
    async with app.run_test(size=SIZE) as pilot:
        await pilot.press("g", "o", "enter")
        await shows(app, "Approval needed  work ")
        await shows(app, "Let me plan.")
        await pilot.press("x", "backspace")
        await pilot.resize_terminal(100, 24)
        await shows(app, "running…")  # The end of the transcript stays in view.
        await pilot.resize_terminal(*SIZE)
        await shows(app, "Let me plan.")
        assert "[>] Mend it" in text_on(app) and lab.read("g") is None
        await seen(app)
        await pilot.press("tab", "enter")
        await pilot.press("ctrl+right")
        await shows(app, "  live")
        assert "+new" in text_on(app) and "Approval needed" not in text_on(app)
        await say(pilot, "be quick")
        await shows(app, "queued  be quick")
        await pilot.press("ctrl+left")
        lab.write("../go")
        await shows(app, "All done <b>[red]")
        await shows(app, "done  go")
        await shows(app, "Todos left open: Mend it")
        assert "$0.0140 · context 110 of 100,000" in text_on(app)
        assert lab.requests_of("work")[-1].contents("user") == ["work", "be quick"]

        await say(pilot, "/diff")
        await shows(app, "-old")
        await pilot.press("escape")
        await say(pilot, "/undo")
        await until(lambda: lab.read("f") == "old\n", "the undo")


@pytest.mark.slow
async def test_pickers_a_question_and_quitting_leaves_the_job_running(lab):
    lab.configure(command={"ask": {"template": "Ask about $1."}})
    lab.script(call("question", questions=[{"question": "Which colour?"}]), bash(gated()))
    app = tui(lab)
    async with app.run_test(size=SIZE) as pilot:
        for command, heading, typed in (("/agent", "Agents", "plan"), ("/model", "Models", "other")):
            await say(pilot, command)
            await shows(app, f"{heading}: type")
            await pilot.press(*typed, "enter")
        await shows(app, "plan · scripted/other")
        await say(pilot, "/unknown words")
        await until(lambda: app.focused.text == "/unknown words", "the text to be given back")
        app.focused.clear()
        await say(pilot, "/ask colours")
        await shows(app, "Question")
        await seen(app)
        await say(pilot, "Blue")
        await shows(app, "running…")
        await say(pilot, "/new")
        await shows(app, "Say what to do.")
        await pilot.press("ctrl+s")
        await shows(app, "Sessions: type")
        await pilot.press(*"colours", "enter")
        await shows(app, "Ask about colours.")
        await pilot.press("ctrl+q")
    lab.write("go")
    job = await lab.finish(await lab.outlast.job(app.session.id))
    assert ((await job.info()).agent, lab.model.requests[-1].body["model"]) == ("plan", "other")


@pytest.mark.slow
async def test_y_decides_only_the_request_that_was_seen_and_esc_interrupts(lab):
    lab.configure(permission={"bash": {"touch *": "ask"}})
    lab.script([bash("touch a"), bash("touch b")], bash(f"echo li''ve; {gated()}"))
    job = await lab.start()
    app = tui(lab, first=job.id)
    async with app.run_test(size=(80, 24)) as pilot:
        await seen(app)
        first = "a" if "bash: touch a" in text_on(app) else "b"
        burst(app, "y\ny\n")
        await until(lambda: lab.read(first) is not None, "the approved call")
        await seen(app)
        burst(app, "you must not\n")
        await shows(app, "  live")
        assert lab.read("b" if first == "a" else "a") is None and "They say: you must not" in "".join(lab.told)

        burst(app, "half a thought")
        await pilot.press("escape")
        await shows(app, "Aborted on request.")
        await pilot.resize_terminal(44, 24)
        await until(lambda: "context" not in text_on(app) and "/help" in text_on(app), "what does not fit to go")
        assert app.focused.text == "half a thought" and lab.model.requests[-1].contents("user") == ["go"]
        await pilot.press("up", "up")
        assert app.focused.text == "go"
        await pilot.press("down", "down")
        assert app.focused.text == "half a thought"


@pytest.mark.slow
async def test_a_plan_is_carried_out_under_a_check_and_a_budget_in_a_worktree(lab):
    lab.write("docs/my notes.md", "The notes.")
    lab.commit_all()
    lab.git("config", "user.name", "Test")
    lab.git("config", "user.email", "test@example.com")
    lab.script("1. Make it.", bash("touch made"), bash("echo later >'docs/my notes.md'"))
    app = tui(lab)
    async with app.run_test(size=SIZE) as pilot:
        await shows(app, "build · scripted/model")
        await pilot.press("shift+tab")
        await shows(app, "plan · scripted/model")
        await pilot.press(*"/work", "tab", "enter", *"see @mynot")
        await shows(app, '@"docs/my notes.md"')
        await pilot.press("enter", "enter")
        await shows(app, "The plan is ready.")
        assert lab.model.requests[0].contents("user")[0].endswith("The notes.")
        await say(pilot, "/check test -e made")
        await say(pilot, "/budget 1 step")
        await shows(app, "check: test -e made · budget: 1 step · in a worktree")
        await seen(app)
        await pilot.press("y")
        await shows(app, "/budget sets a higher limit")
        await say(pilot, "/budget $5 9 steps")
        await shows(app, "The check passed")
        assert app.session.agent == "build" and lab.read("made") is None

        await say(pilot, 'Is @"docs/my notes.md" right?')
        await until(lambda: lab.model.requests[-1].contents("user")[-1].endswith("later\n"), "the worktree's version")
        await until(lambda: app.session.steps == 5 and app.session.has_ended, "the second job's end")
        await say(pilot, "/merge")
        await until(lambda: lab.read("made") is not None, "the merge")


@pytest.mark.slow
async def test_the_persons_own_commands_and_a_long_paste_go_with_the_next_prompt(lab):
    lab.script()
    app = tui(lab)
    async with app.run_test(size=SIZE) as pilot:
        await say(pilot, f"!seq 200000; printf '\\033[31m한글 %s\\n' {KEY}; exit 3")
        await shows(app, "with the output of 1 command")
        assert "Exit code: 3" in text_on(app)
        await say(pilot, "!!sleep 600 & echo $! >pid; echo pri''vate; wait")
        await shows(app, "private")
        sleeper = psutil.Process(int(lab.read("pid")))
        await pilot.press("escape")
        await shows(app, "Interrupted.")
        await until(lambda: not sleeper.is_running() or sleeper.status() == "zombie", "the command's child to end")

        app.post_message(events.Paste("!touch never\r" + "line\r" * 5000))
        await shows(app, "[text 1: 5,001 lines]")
        await pilot.press("enter")
        await shows(app, "Done.")
    (sent,) = lab.model.requests[0].contents("user")
    assert sent.startswith("!touch never\nline\n") and sent.count("line\n") == 5000 and lab.read("never") is None
    assert "200000\n한글 [key hidden by outlast]\nExit code: 3" in sent and KEY not in sent and "private" not in sent


@pytest.mark.slow
async def test_a_playbook_shows_its_progress_and_its_sleeps_and_one_esc_does_not_end_it(lab):
    lab.script(quick=["Fine."], nap=[call("wait", event="deploy")])
    job = await lab.play('phase("Porting")\nawait each(["quick", "nap"], agent)')
    app = tui(lab, first=job.id)
    async with app.run_test(size=(70, 24)) as pilot:
        await shows(app, "Porting · 1 running · 1 done")
        await shows(app, "nap: Waiting for the event deploy")
        assert "esc interrupts" not in text_on(app)
        await pilot.press("escape")
        await say(pilot, "/send deploy")
        await shows(app, "Porting · 2 done")
    await lab.finish(job)


@pytest.mark.slow
async def test_a_steer_that_was_begun_before_a_question_is_no_answer_and_a_draft_stays_with_its_session(lab):
    colours = {"question": "Colour?", "options": [{"label": "Red"}, {"label": "Blue"}]}
    lab.script(bash(gated()), call("question", questions=[colours, {"question": "Size?"}]), bash(gated("end")))
    job = await lab.start()
    app = tui(lab, first=job.id)
    async with app.run_test(size=SIZE) as pilot:
        await shows(app, "running…")
        burst(app, "be brief")
        await shows(app, "be brief")
        lab.write("go")
        await seen(app)
        await pilot.press("enter")
        await shows(app, "queued  be brief")
        burst(app, "2\n")
        await shows(app, "Question  2 of 2")
        await seen(app)
        burst(app, "large\n")
        await until(lambda: len(lab.model.requests) == 3, "the answers to be read")
        assert "Blue" in lab.told[-1] and "large" in lab.told[-1]

        await say(pilot, "/agent plan")
        await say(pilot, "/check true")
        await until(lambda: app.session.agent == "plan", "the running job's agent to change")
        assert (await lab.outlast.live.glance(job.id)).until == "true"
        await pilot.press(*"unsent")
        await app.open(None)
        assert app.focused.text == "" and "check:" not in text_on(app)
        await app.open(job.id)
        assert app.focused.text == "unsent"
        await job.abort()
        await job.delete()
        await shows(app, "Say what to do.")


@pytest.mark.slow
async def test_lines_that_come_all_at_once_take_effect_in_their_order(lab):
    lab.script(first=[bash("sleep 600")], second=["Built."])
    app = tui(lab)
    async with app.run_test(size=SIZE):
        burst(app, "/agent plan\n/model other\nfirst\n/check false\n/new\nsecond\n")
        await shows(app, "Built.")
        first, second = await lab.outlast.sessions(directory=lab.folder)
    assert (first.title, first.agent, str(first.model)) == ("first", "plan", "scripted/other")
    assert (second.title, second.agent) == ("second", "build")
    assert [(await lab.outlast.live.glance(info.id)).until for info in (first, second)] == ["false", None]


def test_a_paste_with_colours_presses_no_key_wherever_a_read_ends():
    sent = "a\x1b[200~\x1b[31mred\r!rm x\r\x1b[201~b"
    for cut in range(len("a\x1b[200~"), len(sent)):
        parser = WholePastes()
        before, paste, after = [*parser.feed(sent[:cut]), *parser.feed(sent[cut:])]
        assert (before.key, paste.text, after.key) == ("a", "\x1b[31mred\r!rm x\r", "b")


def test_budgets_in_words():
    assert parse_budget("$2.50, 45m 200 steps 2m tokens") == Budget(cost=2.5, seconds=2700, steps=200, tokens=2_000_000)
    for wrong in ("lots", "0", "-1", "5 hours", "1 2", "9" * 400):
        with pytest.raises(UsageError):
            parse_budget(wrong)


def test_a_files_own_name_outranks_its_folders_and_scattered_letters():
    names = ["p/a/r.py", "parsers/base.py", "compare.py", "src/Parser.py", "other.py"]
    assert ranked("par", names) == ["src/Parser.py", "parsers/base.py", "compare.py", "p/a/r.py"]
    assert ranked("]^\\", ["a]b^c\\"]) == ["a]b^c\\"]
