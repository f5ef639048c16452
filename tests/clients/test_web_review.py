"""The web app in Chromium, on the real stack: the inbox, reviewing and merging."""

import pytest
from playwright.async_api import expect

from tests.support.browser import browser_page, go, open_app, press, state_of
from tests.support.scripts import as_answer, bash, call, gated, lines, prompt_of

CODE = "".join(f"value_{number} = {number}\n" for number in range(1, 41))


def edit(old, new, path="a.py"):
    return call("edit", filePath=path, oldString=old, newString=new)


async def test_from_the_inbox_through_comments_and_a_conflict_to_a_merge(lab):
    lab.write("a.py", CODE)
    lab.write("old.txt", "kept\n")
    lab.commit_all()
    job = await lab.run(
        edit("value_2 = 2\n", "value_2 = 'two'\n"),
        edit("value_30 = 30\n", ""),
        bash("mkdir d; mv old.txt d/new.txt; printf '\\0\\1' >d/x.bin; head -c 3000000 /dev/zero | tr '\\0' a >d/y"),
        "Done.",
        edit("'two'", "'TWO'"),
        "Done.",
        bash("sed -i '/^[<=>]\\{7\\}/d' a.py"),
        title="Überarbeitung",
        worktree=True,
        until="echo 3 passed",
    )
    async with browser_page() as page:
        await open_app(page, lab)
        await page.get_by_label("Search jobs").fill("überARBEIT")
        await expect(page.locator("li.job")).to_have_count(1)
        await expect(page.get_by_label("Ready to review")).to_contain_text("Not merged")
        for key in ("Escape", "j", "Enter"):
            await page.keyboard.press(key)

        code, tree = page.get_by_role("region", name="a.py"), page.get_by_role("navigation", name="Files")
        await expect(code.locator(".added-line .string.changed")).to_have_text("'two'")
        await expect(page.get_by_role("region", name="d/new.txt")).to_contain_text("old.txt → d/new.txt")
        await expect(page.get_by_role("region", name="d/x.bin")).to_contain_text("A binary file: 2 bytes.")
        await expect(page.get_by_role("region", name="d/y")).to_contain_text("Too large to show: 3.0 MB.")
        await page.get_by_text("The check passed").click()
        await expect(page.locator(".check-result .output")).to_contain_text("3 passed")
        await expect(code.locator(".hunk").get_by_role("button", name="Step")).to_have_text(["Step 1", "Step 2"])
        await press(code, "Step 2").click()
        await expect(page.get_by_role("dialog").locator(".code.removed-line")).to_have_text("value_30 = 30")
        await page.keyboard.press("Escape")

        await press(page, "Split").click()
        await expect(code.locator("tr", has_text="'two'").locator(".code")).to_have_text(
            ["value_2 = 2", "value_2 = 'two'"]
        )
        await page.get_by_label("Comment on line 2", exact=True).click()
        await page.keyboard.type("Shout it.")
        await page.get_by_label("Comment on line 3", exact=True).click(modifiers=["Shift"])
        await page.get_by_label("Comment on old line 30").click()
        await page.keyboard.type("Why?")
        await page.keyboard.press("Control+Enter")
        for region in (code, page.get_by_role("region", name="d/x.bin")):
            await region.get_by_label("Viewed").check()
        await page.reload()
        await expect(tree.locator(".viewed")).to_have_count(2)
        await press(page, "Send 2 comments").dblclick()
        await expect(page.locator(".prompt").last).to_contain_text("Shout it.")
        await lab.finish(job)
        assert lab.model.requests[-1].contents("user")[1:] == [
            "I have reviewed the changes. Address each of these comments.\n\n"
            "a.py, lines 2–3:\n> value_2 = 'two'\n> value_3 = 3\nShout it.\n\n"
            "a.py, removed line 30:\n> value_30 = 30\nWhy?"
        ]

        await page.keyboard.press("2")
        await expect(tree.locator(".viewed")).to_have_text(["Ax.bin"])
        await page.get_by_label("Filter files").fill("new")
        await expect(page.locator(".file")).to_have_count(1)
        await page.get_by_label("Filter files").fill("")
        await press(page, "Last prompt").click()
        await expect(page.locator(".code.removed-line")).to_have_text(["value_2 = 'two'"])
        await press(page, "All changes").click()

        lab.write("a.py", CODE.replace("= 2\n", "= 22\n").replace("= 40", "= 'theirs'"))
        lab.git("commit", "-am", "Meanwhile")
        await press(page, "Merge into main").click()
        await expect(page.get_by_role("alert").get_by_role("listitem")).to_have_text(["a.py"])
        await page.reload()
        await press(page, "Have the agent settle it").click()
        await expect(code.locator(".code.added-line")).to_have_text(["value_2 = 'TWO'"])
        await expect(code.locator(".code.removed-line")).to_have_text(["value_30 = 30"])
        await expect(state_of(page)).to_have_text("Done")
        await press(page, "Merge into main").click()
        await expect(page.get_by_role("status")).to_contain_text("Merged into main.")
        assert "value_2 = 22\nvalue_2 = 'TWO'\n" in lab.read("a.py") and "theirs" in lab.read("a.py")
        await expect(page.get_by_role("region", name="d/new.txt")).to_contain_text("Renamed")
        await page.keyboard.press("u")
        await expect(page.get_by_label("Finished").locator(f"#{job.id}").get_by_label("Merged")).to_be_visible()


@pytest.mark.slow
async def test_undo_redo_and_a_draft_belong_to_the_job_that_is_shown(lab):
    first = await lab.run(call("write", filePath="first", content="1"))
    second = await lab.run(call("write", filePath="second", content="2"))
    async with browser_page() as page:
        await open_app(page, lab, f"/jobs/{first.id}/activity")
        await page.get_by_label("Message").fill("For the first")
        await go(page, f"/jobs/{first.id}/changes")
        await expect(page.get_by_role("region", name="first")).to_be_visible()
        await go(page, f"/jobs/{second.id}/changes")
        await press(page, "Undo").dblclick()
        await expect(page.get_by_text("Nothing has been changed")).to_be_visible()
        assert (lab.read("first"), lab.read("second")) == ("1", None)
        await press(page, "Redo").click()
        await expect(page.get_by_role("status")).to_contain_text("Brought back the changes to 1 file.")
        assert lab.read("second") == "2"
        await page.get_by_role("link", name="Activity").click()
        await expect(page.get_by_label("Message")).to_have_value("")
        await go(page, first.id)  # As release 0.1.0 linked to a job.
        await expect(page.get_by_label("Message")).to_have_value("For the first")

        await press(page, "Archive").click()
        await page.get_by_role("link", name="Inbox").click()
        await page.get_by_title(str(lab.folder)).click()
        await expect(page.locator("li.job")).to_have_count(2)
        await expect(ready := page.get_by_label("Ready to review").locator("li.job")).to_have_count(1)
        await expect(ready).to_have_id(second.id)
        await page.get_by_role("link", name="Finished").click()
        await expect(page.locator("li.job")).to_have_count(1)
        await expect(page.locator("li.job")).to_have_id(first.id)


@pytest.mark.slow
async def test_a_playbook_is_one_row_that_opens_to_its_jobs_and_its_hunks_lead_to_their_steps(lab):
    lab.commit_all()

    def script(request):
        name = prompt_of(request)
        waits = [bash(gated(lab.user_home / "go"))] * (name == "slow")
        return as_answer(lines(*waits, call("write", filePath=name, content=f"{name}\n")), request)

    lab.model.script = script
    job = await lab.map("{}", ["quick", "slow"], auto=True)
    async with browser_page() as page:
        await open_app(page, lab, f"/?project={lab.folder}")
        row = page.locator("li.job")
        await expect(row).to_have_count(1)
        await expect(row.locator(".progress")).to_have_text("1/2")
        await row.get_by_label("Unfold").click()
        await expect(row.locator("tbody .state")).to_have_text(["Running", "Landed"])
        lab.write(lab.user_home / "go")
        await page.get_by_label("Ready to review").locator(".row a.title").click()
        await page.get_by_role("region", name="slow").get_by_role("button", name="step 2").click()
        await page.get_by_role("link", name="Show it in the activity").click()
        await expect(page.locator(".feed .call.chosen")).to_contain_text("writeslow")
        assert job.id not in page.url


@pytest.mark.slow
async def test_attempts_stand_side_by_side(lab):
    lab.commit_all()

    def script(request):
        if prompt_of(request).startswith("Several"):
            return as_answer('{"winner": 2}', request)
        return as_answer(lines(call("write", filePath="f", content=f"by {request.body['model']}\n")), request)

    lab.model.script = script
    job = await lab.finish(await lab.start(attempts=2, other_models=["scripted/other"], until="test -e f"))
    async with browser_page() as page:
        await open_app(page, lab, f"/jobs/{job.id}/attempts")
        await expect(page.locator(".attempt > header .badge")).to_have_text(["Discarded", "Chosen"])
        await expect(page.locator(".code")).to_have_text(["by model", "by other"])
        await expect(page.get_by_text("The check passed")).to_have_count(2)


@pytest.mark.slow
async def test_a_long_review_and_a_long_transcript_are_gone_through_by_keyboard(lab):
    reads = [call("glob", pattern=f"{number}") for number in range(45)]
    job = await lab.run(bash("for n in $(seq 100 349); do echo $n >f$n; done"), *reads)
    async with browser_page() as page:
        await open_app(page, lab, f"/jobs/{job.id}/changes")
        await page.get_by_role("navigation", name="Files").get_by_title("f340").click()
        for key in "vvj":
            await page.keyboard.press(key)
        await expect(page.locator(".file.current .code")).to_have_text("343")
        await expect(page.locator(".toolbar")).to_contain_text("250 files+2502 viewed")
        await page.keyboard.press("c")
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("region", name="f343").get_by_label("Comment", exact=True)).to_be_focused()
        await press(page.get_by_role("region", name="f343"), "Step 1").click()
        await page.get_by_role("link", name="Show it in the activity").click()
        await expect(page.locator(".feed .call.chosen")).to_be_in_viewport()
        await expect(page.locator(".call")).to_have_count(46)
