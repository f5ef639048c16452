"""What the web app's routes promise, with no browser."""

import asyncio

import pytest

from outlast.clients.server.rendering import markdown, patches
from tests.support.http import client_for
from tests.support.lab import KEY
from tests.support.scripts import bash, call, gated


@pytest.fixture
async def http(lab):
    async with client_for(lab) as client:
        yield client


async def got(http, path, **query):
    response = await http.get(f"/outlast/{path}", params=query)
    assert response.status_code == 200, response.text
    return response.json()


async def act(http, job, verb, id, stamp=None, **more):
    stamp = stamp or (await got(http, f"jobs/{job.id}"))["row"]["stamp"]
    return await http.post(f"/outlast/jobs/{job.id}/actions", json={"id": id, "stamp": stamp, "verb": verb, **more})


def texts(hunk, kind):
    return ["".join(text for _, text in line["pieces"]) for line in hunk["lines"] if line["kind"] == kind]


async def test_a_repeat_or_a_stale_page_does_nothing(lab, http):
    job = await lab.run(bash("echo 1 >a"), "Done.", bash("echo 2 >a"), "Done.", bash(gated()))
    await lab.finish(await lab.start("More", session=job.id))
    seen = (await got(http, f"jobs/{job.id}"))["row"]["stamp"]
    both = await asyncio.gather(*(act(http, job, "undo", "one", seen) for _ in range(2)))
    assert sorted(response.json()["isRepeat"] for response in both) == [False, True]
    stale = await act(http, job, "undo", "two", seen)
    assert stale.status_code == 409 and "has changed since you saw it" in stale.text and lab.read("a") == "1\n"

    for _ in range(2):
        await http.post(f"/outlast/jobs/{job.id}/messages", json={"id": "three", "text": "Again"})
    assert (await act(http, job, "abort", "four", seen)).status_code == 409
    assert "Only one that has ended" in (await act(http, job, "archive", "five")).text
    lab.write("go")
    await lab.finish(job)
    assert lab.model.requests[-1].contents("user").count("Again") == 1


async def test_a_merge_asks_where_to_go_and_refuses_markers_that_were_left(lab, http):
    lab.write("a", "1\n")
    lab.commit_all()
    job = await lab.run(bash("echo 2 >a"), worktree=True)
    lab.git("checkout", "-qb", "other")
    lab.write("a", "3\n")
    lab.git("commit", "-qam", "Meanwhile")
    assert (await act(http, job, "merge", "1")).json()["obstacle"]["branches"] == ["main", "other"]
    assert (await act(http, job, "settle", "2", into="other")).status_code == 200
    await lab.finish(job)
    assert "These have conflict markers: a." in lab.model.requests[-1].contents("user")[-1]
    assert (await act(http, job, "merge", "3", into="other")).json()["obstacle"]["conflicts"] == ["a"]
    assert lab.read("a") == "3\n"


@pytest.mark.direct
@pytest.mark.slow
async def test_the_inbox_is_paged_and_an_archived_job_returns_with_new_work(lab, http):
    jobs = [await lab.run(bash(f"echo {at} >>a"), "Done.", bash("echo x >>a"), title=f"Job {at}") for at in range(3)]
    await lab.run("Only words.")

    async def titles(group, **query):
        groups = (await got(http, "inbox", project=str(lab.folder), **query))["groups"]
        (found,) = (item for item in groups if item["name"] == group)
        return found["total"], [row["info"]["title"] for row in found["rows"]]

    assert await titles("review", offset=1, limit=1) == (3, ["Job 1"]) and await titles("ended") == (1, ["go"])
    assert await titles("review", search=f"JOB {jobs[2].id[4:12]}") == (1, ["Job 2"]) and await titles(
        "review", search="%"
    ) == (0, [])
    await act(http, jobs[0], "archive", "1")
    assert await titles("review") == (2, ["Job 2", "Job 1"])
    await lab.finish(await lab.start("More", session=jobs[0].id))
    assert await titles("review") == (3, ["Job 0", "Job 2", "Job 1"])
    assert (await http.get("/outlast/inbox?limit=0")).status_code == 400


@pytest.mark.direct
@pytest.mark.slow
async def test_work_that_waits_on_a_branch_is_ready_to_review_though_no_change_is_on_record(lab, http):
    lab.commit_all()
    lab.script(bash("touch a"))
    below = await lab.finish(await lab.play('await agent("go", worktree=True)'))
    lab.configure(snapshot=False)
    unseen = await lab.run(bash("touch b"), worktree=True)
    await lab.run("Only words.")
    queue = (await got(http, "inbox", project=str(lab.folder)))["queue"]
    assert queue == [[unseen.id, "review"], [below.id, "review"]]


async def test_a_start_that_is_repeated_is_one_job(lab, http):
    lab.script()
    body = {"id": "one", "job": {"prompt": "go"}}
    first, second = await asyncio.gather(*(http.post("/outlast/jobs", json=body) for _ in range(2)))
    job = await lab.finish(await lab.outlast.job(first.json()["id"]))
    assert second.json()["id"] == job.id and len(lab.model.requests) == 1


async def test_a_place_that_cannot_be_used_starts_nothing(lab, http):
    lab.write("book.py", "1")
    lab.commit_all()
    orders = {"map": {"prompt": "{}", "items": ["a"]}, "play": {"playbook": str(lab.folder / "book.py")}}
    for route, order in orders.items():
        for place in ({"repo": lab.folder.as_uri()}, {"directory": "x" * 5000}, {"directory": str(lab.stack.home)}):
            assert (await http.post(f"/outlast/{route}", json=order | place)).status_code == 400, (route, place)
    assert await lab.outlast.sessions(directory=lab.folder) == []


@pytest.mark.direct
async def test_a_moved_and_edited_file_keeps_its_writers_and_odd_files_are_told(lab, http):
    lab.write("old.py", "".join(f"line_{number} = {number}\n" for number in range(30)))
    lab.write("run.sh", "true\n")
    job = await lab.run(
        bash("sed -i 's/= 1$/= None/' old.py"),
        bash("mv old.py new.py; chmod +x run.sh; touch empty; printf 'x\\n' >$(printf 'bad\\377')"),
        bash("sed -i '/line_28/d' new.py"),
        call("write", filePath="key", content=f"{KEY}\u202e"),
        auto=True,
    )
    listed = {file["name"]: file for file in (await got(http, f"jobs/{job.id}/changes"))["files"]}
    shown = {name: await got(http, f"jobs/{job.id}/changes/file", key=file["key"]) for name, file in listed.items()}
    assert [listed["new.py"][name] for name in ("oldName", "additions", "deletions")] == ["old.py", 1, 2]
    assert [[writer["step"] for writer in hunk["writers"]] for hunk in shown["new.py"]["hunks"]] == [[1], [3]]
    assert (shown["run.sh"]["remark"], shown["empty"]["hunks"]) == ("Executable", [])
    assert texts(shown["bad\ufffd"]["hunks"][0], "added") == ["x"]
    assert texts(shown["key"]["hunks"][0], "added") == ["[key hidden by outlast]<U+202E>"]
    (whole,) = (await got(http, f"jobs/{job.id}/changes/file", key="new.py", whole=True))["hunks"]
    assert len(texts(whole, "same")) == 28
    assert (await http.get(f"/outlast/jobs/{job.id}/changes/file?key=../x")).status_code == 400


def test_a_removed_line_that_looks_like_a_header_is_a_line():
    diff = "--- a\n+++ a\n@@ -1 +1 @@\n--- x\n+++ y\n--- b\n+++ b\n@@ -0,0 +1 @@\n+z\n\\ No newline at end of file\n"
    first, second = (file.model_dump() for file in patches.files(diff))
    assert (texts(first["hunks"][0], "removed"), texts(first["hunks"][0], "added")) == (["-- x"], ["++ y"])
    assert (second["name"], texts(second["hunks"][0], "remark")) == ("b", ["No newline at end of file"])


def test_a_file_that_is_too_large_to_show_is_still_named_beside_the_others():
    diff = "--- a\n+++ a\n@@ -1 +1 @@\n-x\n+y\u200b\n--- b\u202e\n+++ b\u202e\n@@ too large to show @@\n"
    small, large = (file.model_dump() for file in patches.files(diff))
    assert texts(small["hunks"][0], "added") == ["y<U+200B>"]
    assert (large["name"], texts(large["hunks"][0], "remark")) == ("b<U+202E>", ["Too large to show"])


def test_code_in_markdown_stays_text():
    html = markdown.render('```html\n<script>"x"</script>\n```\n\n```"><b>\n<i>\n```\n\n2 * 3 * 4, 이 * 그')
    assert not any(tag in html for tag in ("<script", "<b>", "<i>", "<em>")) and '<span class="name">script' in html
