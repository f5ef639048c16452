"""The web app in Chromium, on the real stack: signing in, starting, directing and recovering."""

import re
import subprocess
from pathlib import Path

import pytest
from playwright.async_api import expect

from outlast.clients.sdk import Budget
from outlast.workers.stack import dev_server
from tests.support import web_types
from tests.support.browser import browser_page, go, open_app, press, state_of
from tests.support.http import server_for
from tests.support.lab import KEY, lab_on
from tests.support.programs import from_npm, node_path
from tests.support.scripts import Held, attempts, bash, call, gated, refusal, task
from tests.support.waiting import until

HOSTILE = "<img src=x onerror=window.ran=1><script>window.ran=1</script>"
WORDS = f"""**Finished.** {HOSTILE} [link](javascript:window.ran=1) ![](http://127.0.0.1:1/x)

**굵게**는 **굵게(bold)**는

| Name | Sum |
|---|--:|
| a | 1 |
"""


@pytest.mark.parametrize(
    ("package", "command"),
    [("@biomejs/biome@2.6.12", "biome ci --error-on-warnings ."), ("typescript@7.1.2", "tsc --project .")],
    ids=["lint", "types"],
)
def test_the_javascript_passes(package, command):
    """Against types that are the server's own."""
    assert web_types.FILE.read_text() == web_types.declarations(), "Run: python -m tests.support.web_types"
    environment = {"PATH": f"{from_npm(package) / '.bin'}:{node_path()}", "HOME": str(Path.home())}
    ran = subprocess.run(command.split(), cwd=web_types.FILE.parent, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


async def test_from_signing_in_through_a_start_approvals_and_a_steer_to_signing_out(lab):
    lab.configure(permission={"bash": {"touch *": "ask"}, "edit": "ask"})
    long = "".join(f"line {number} {'x' * 60}\n" for number in range(400))
    counting = f"seq 200; printf '\\033[31mred\\033[0m\\n'; {gated('../more')}; echo more; {gated('../go')}"
    work = [call("write", filePath="f", content=long), bash(f"touch g; {counting}")]
    lab.script(go=[task("work"), WORDS], work=work)
    server, fetched = server_for(lab), []
    async with browser_page() as page:
        page.on("request", lambda request: fetched.append(request.url))
        await page.goto(server.url)
        await page.get_by_label("Password").fill("wrong")
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("alert")).to_have_text("That password is wrong.")
        await page.get_by_label("Password").fill(server.password)
        await page.keyboard.press("Enter")

        await page.get_by_role("link", name="New job").click()
        await page.get_by_label("What should be done?").fill("go")
        await page.get_by_label("Project").fill(str(lab.stack.home))
        await press(page, "Start").click()
        await expect(page.get_by_role("alert")).to_contain_text("holds outlast's own state")
        await page.get_by_label("Project").fill(".")
        await press(page, "Start").dblclick()

        # The edit is whole, and the second click of a pair does not reach the next card.
        await expect(page.locator(".ask")).to_contain_text("work (@general subagent)")
        await expect(page.locator(".ask td.code").last).to_have_text(f"line 399 {'x' * 60}")
        await press(page, "Approve").scroll_into_view_if_needed()
        await press(page, "Approve").click()
        await expect(page.locator(".ask")).to_contain_text("touch g")
        await press(page, "Approve").dispatch_event("click", {"detail": 2})
        await page.locator(".ask").get_by_role("link").click()
        await expect(page.get_by_role("heading", level=1)).to_contain_text("go / work")
        assert len(await lab.outlast.pending()) == 1 and lab.read("g") is None
        await press(page, "Approve").click()

        # What is open and scrolled stays so while the job runs on.
        output, edit = page.locator(".call.running .output:not(.arguments)"), page.locator(".call", has_text="line 399")
        await expect(output).to_contain_text("200\nred")
        await edit.locator("summary").click()
        await output.evaluate("element => element.scrollTop = 100")
        await page.get_by_label("Message").fill("be quick")
        await press(page, "Send").dblclick()
        await expect(page.locator(".prompt.queued")).to_have_text("be quickQueued for the next step")
        lab.write("../more")
        await expect(output).to_contain_text("red\nmore")
        assert await output.evaluate("element => element.scrollTop") == 100
        await expect(edit).to_have_attribute("open", "")
        lab.write("../go")
        await expect(page.locator(".prompt:not(.queued)")).to_have_text(["work", "be quick"])

        await page.get_by_role("link", name="Back").click()
        await expect(page.locator(".words strong")).to_have_text(["Finished.", "굵게", "굵게(bold)"])
        await expect(page.locator(".words td").last).to_have_css("text-align", "right")
        await expect(page.locator(".words")).to_contain_text(HOSTILE)
        await expect(page.get_by_label("Recap")).to_contain_text("2 files changed")
        assert await page.locator("main img, main script, a[href^=javascript]").count() == 0
        assert await page.evaluate("window.ran") is None and lab.read("f") == long
        assert lab.requests_of("work")[-1].contents("user") == ["work", "be quick"]
        assert len(await lab.outlast.sessions(directory=lab.folder)) == 2

        # The cookie is of no use to another server on this host, which would be sent it too.
        (cookie,) = await page.context.cookies()
        assert cookie["httpOnly"] and server.password not in cookie["value"]
        assert (await page.request.get(f"{server.url}/outlast/inbox")).status == 401
        await page.get_by_label("Settings").click()
        await press(page, "Sign out").click()
        await expect(page.get_by_label("Password")).to_be_visible()
        assert await page.context.cookies() == []
        assert all(url.startswith(server.url) and server.password not in url for url in [*fetched, page.url])


@pytest.mark.slow
async def test_on_a_phone_each_stop_is_mended_in_place(lab):
    colours = {"question": "Which?", "options": [{"label": "Red"}, {"label": "Blue"}]}
    sizes = {"question": "Sizes?", "multiple": True, "options": [{"label": "S"}, {"label": "M"}]}
    asking = call("question", questions=[colours, sizes])

    def with_a_good_key(request):
        return refusal(401, "Bad key.") if KEY in request.headers["authorization"] else bash("true")

    def on_another_model(request):
        return refusal(404, "No such model.") if request.body["model"] == "model" else bash(gated())

    lab.script(asking, with_a_good_key, on_another_model)
    job = await lab.start(title="A long title " * 10, budget=Budget(steps=1))
    async with browser_page(viewport={"width": 375, "height": 700}, color_scheme="dark") as page:
        await open_app(page, lab)
        await page.get_by_label("Waiting for you").locator(f"#{job.id}").get_by_label("Unfold").click()
        await page.get_by_label("Blue").check()
        await expect(press(page, "Answer")).to_be_disabled()
        await page.get_by_label("Or an answer of your own").fill("Teal")
        await expect(page.get_by_label("Blue")).not_to_be_checked()
        await page.get_by_label("M", exact=True).check()
        await page.get_by_label("Anything else").fill("XL")
        assert await page.evaluate("document.querySelector('.lists').scrollWidth") == 375
        await press(page, "Answer").click()

        await page.get_by_label("Stopped or failed").locator(f"#{job.id} a.title").click()
        await page.get_by_label("New limit in steps").fill("20")
        await press(page, "Raise and resume").click()
        await expect(page.locator(".notices")).to_contain_text("Bad key.")
        assert lab.told[0].endswith("- Which?\n  Teal\n- Sizes?\n  M, XL")
        lab.configure(key="sk-mended-0123456789abcdef")
        await press(page, "Reload keys and resume").click()
        await expect(page.locator(".notices")).to_contain_text("No such model.")
        await page.get_by_label("Model").fill("scripted/other")
        await press(page, "Resume on this model").click()

        await expect(page.locator(".call.running", has_text="until")).to_be_visible()
        await press(page, "Abort").dblclick(delay=100)
        await expect(state_of(page)).to_have_text("Aborted")
        await press(page, "Resume").click(trial=True)
        assert (await job.info()).state == "aborted"
        assert await page.evaluate("document.documentElement.scrollWidth") == 375
        devtools = await page.context.new_cdp_session(page)
        assert (await devtools.send("Page.getAppManifest"))["errors"] == []


@pytest.mark.slow
async def test_the_timeline_has_every_crash_and_the_page_outlasts_the_server(lab):
    held = Held("Never sent.")
    lab.script(bash(f"echo x >began; {gated()}"), attempts(held, "Done."))
    job = await lab.start()
    await lab.appears("began")

    async def recoveries():
        return [at for message in await job.messages() for part in message.calls for at in part.recoveries]

    async with browser_page() as page:
        await open_app(page, lab, f"/jobs/{job.id}/timeline")
        for count in (1, 2):
            await lab.stack.kill("worker")
            await expect(page.locator(".trouble", has_text="bash")).to_have_count(count)
        assert len(await recoveries()) == 2
        await lab.stack.kill("server")
        await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        lab.write("go")
        await until(lambda: held.asked, "the second step")
        await lab.stack.kill("worker")
        held.release()
        await expect(state_of(page)).to_have_text("Done")
        await expect(page.locator(".trouble")).to_have_count(3)
        await expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.slow
async def test_a_bookmark_on_a_chosen_port_outlasts_the_stack_and_a_crashed_check_shows(own_stack, model, tmp_path):
    async with lab_on(own_stack, model, tmp_path) as lab, browser_page() as page:
        taken = await lab.cli("web", "--port", str(model.server_port))
        assert taken.code == 2 and "is taken" in taken.err
        ran = await lab.cli("web", "--port", str(port := dev_server.free_port()))
        assert f"bookmark is http://127.0.0.1:{port}/app/" in ran.err
        await page.goto(ran.out.strip())
        await expect(page.get_by_text("No jobs yet")).to_be_visible()
        assert page.url == f"http://127.0.0.1:{port}/app/"

        lab.script("Done.")
        job = await lab.start(until=f"echo x >began; {gated()}")
        await lab.appears("began")
        await go(page, f"/jobs/{job.id}/timeline")
        await own_stack.kill("worker")
        await expect(page.locator(".trouble")).to_contain_text("the check")
        await own_stack.down()
        await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        lab.write("go")
        await own_stack.up()
        await expect(state_of(page)).to_have_text("Done")
        await expect(page.get_by_role("alert")).to_have_count(0)

        await page.context.clear_cookies()
        await page.evaluate("localStorage.clear()")
        await page.goto("about:blank")
        await page.goto(ran.out.strip())
        await expect(page.get_by_role("alert")).to_contain_text("That link has been used")


@pytest.mark.slow
async def test_the_start_form_gives_its_terms_remembers_the_project_and_makes_a_schedule(lab):
    lab.write("a", "1\n")
    lab.write("opencode.json", '{"permission": {"webfetch": "allow"}, "formatter": {"x": {"command": ["true"]}}}')
    lab.commit_all()
    lab.script('{"ok": true}')
    async with browser_page() as page:
        await open_app(page, lab)
        await page.keyboard.press("n")
        await page.get_by_label("What should be done?").fill("go")
        await page.get_by_label("Where the work goes").select_option("worktree")
        await page.get_by_label("Done when this passes").fill("test -e a")
        await page.get_by_label("I trust this project's files").check()
        for section in ("Limits", "Permissions", "More"):
            await page.locator("summary", has_text=section).click()
        await page.get_by_label("Time", exact=True).fill("soon")
        await page.get_by_label("Files that it may not change").fill("a")
        await page.get_by_label("JSON Schema").fill('{"type": "object"}')
        note = {"name": "notes.md", "mimeType": "text/markdown", "buffer": b"Mind the gap."}
        await page.get_by_label("Attachments").set_input_files([note])
        await press(page, "Start").click()
        await expect(page.get_by_role("alert")).to_contain_text("“soon” is not a time")
        await page.get_by_label("Time", exact=True).fill("45m")
        await press(page, "Start").click()
        await expect(page.get_by_label("Recap")).to_contain_text("The check passed")
        job = await lab.outlast.job(re.search(r"ses_\w+", page.url)[0])
        terms = await lab.outlast.live.caller.store.read(lambda tx: tx.sessions.get(job.id).terms)
        assert (terms.budget.seconds, terms.protect, await job.result()) == (2700, ("a",), {"ok": True})
        assert (await job.info()).branch and "notes.md:\\nMind the gap." in str(lab.model.requests[0].body)

        await page.keyboard.press("n")
        await expect(page.get_by_label("Project")).to_have_value(str(lab.folder))
        await expect(page.get_by_label("Done when this passes")).to_have_value("test -e a")
        await page.get_by_label("What should be done?").fill("go")
        await page.locator("summary", has_text="Schedule").click()
        await page.get_by_label("When", exact=True).fill("0 3 1 1 *")
        await page.get_by_label("The schedule's name").fill("yearly")
        await press(page, "Schedule").click()
        row = page.locator(".schedule", has_text="yearly")
        await row.locator("summary").click()
        await press(row, "Run now").click()
        await expect(row.locator("tbody")).to_contain_text("done")
        await press(row, "Pause").click()
        await expect(row).to_contain_text("paused")
        page.once("dialog", lambda dialog: dialog.accept())
        await press(row, "Remove").click()
        await expect(row).to_have_count(0)
