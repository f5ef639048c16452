"""fork, import, delete and gc."""

import json
import os

import pytest

from outlast.clients.sdk import UsageError
from tests.support.lab import calls_of
from tests.support.scripts import bash, call, gated, in_turn, task


def opencode_export(session_id):
    def message(number, role, *parts, **info):
        place = {"sessionID": session_id, "messageID": f"msg_{number}"}
        fields = {"id": f"msg_{number}", "sessionID": session_id, "role": role, "time": {"created": number}} | info
        return {"info": fields, "parts": [{"id": f"prt_{number}{n}"} | place | part for n, part in enumerate(parts)]}

    reply = {"parentID": "msg_1", "providerID": "a", "modelID": "b", "agent": "build", "mode": "build", "cost": 0}
    reply |= {"path": {"cwd": "/gone", "root": "/gone"}, "finish": "tool-calls"}
    done = {"status": "completed", "input": {}, "output": "a.py", "title": "", "time": {"start": 1, "end": 2}}
    running = {"status": "running", "input": {"command": "make"}, "time": {"start": 3}}
    asking = {"agent": "build", "model": {"providerID": "a", "modelID": "b"}, "summary": {"diffs": []}}
    return {
        "info": {"id": session_id, "title": "From OpenCode", "directory": "/gone", "version": "1.19.5"},
        "messages": [
            message(1, "user", {"type": "text", "text": "Look."}, {"type": "file", "url": "file:///a"}, **asking),
            message(2, "assistant", {"type": "tool", "callID": "1", "tool": "list", "state": done}, **reply),
            message(3, "assistant", {"type": "tool", "callID": "1", "tool": "bash", "state": running}, **reply),
            message(4, "assistant", {"type": "patch", "hash": "x", "files": []}, **reply),
        ],
    }


async def test_a_fork_goes_its_own_way_from_a_step(lab):
    job = await lab.run(bash("echo one"), bash("echo two"))
    fork = await lab.outlast.job((await lab.cli("fork", job.id, "--step", "1")).out.strip())
    await job.delete()
    lab.script(bash("unused"), "Another way.")
    await fork.steer("differently")
    await lab.finish(fork)
    assert lab.told == ["one\nExit code: 0"] and lab.model.requests[-1].contents("user") == ["go", "differently"]


async def test_our_export_comes_back_whole_with_its_summary(lab):
    lab.model.script = in_turn(lambda number: bash("echo one") if number == 1 else "Answer.")
    job = await lab.finish(await lab.start())
    await job.compact()
    await lab.finish(job)
    exported, texts = (await lab.cli("export", job.id)).out, [message.text for message in await job.messages()]
    file = lab.write("../export.json", "\ufeff" + exported.replace("\n", "\r\n"))
    assert "here already" in (await lab.cli("import", file)).err
    await job.delete()

    assert (await lab.cli("import", file)).out == f"{job.id}\n"
    assert [message.text for message in await job.messages()] == texts
    await lab.finish(await lab.start("more", session=job.id))
    assert "The handover." in lab.model.requests[-1].contents("user")[0] and not lab.told


async def test_opencodes_export_is_continued(lab, worker_id):
    session_id = f"ses_4f2aFromOpenCode{worker_id}"
    ran = await lab.cli("import", lab.write("../export.json", json.dumps(opencode_export(session_id))))
    assert (ran.code, "left out: 1 file, 1 patch" in ran.err) == (0, True)
    lab.script()
    assert (await lab.cli("run", "-s", session_id, "-m", "scripted/model", "go on")).code == 0
    assert lab.told[0] == "a.py" and "outcome is unknown" in lab.told[1]


@pytest.mark.parametrize(("text", "words"), [("{", "not JSON"), ("[]", "not an export"), ('{"info": {}}', "info.id")])
async def test_a_file_that_is_no_export_is_refused(lab, text, words):
    with pytest.raises(UsageError, match=words):
        await lab.outlast.import_file(lab.write("f.json", text))


async def test_an_export_that_powershell_wrote_is_read(lab, worker_id):
    session_id, file = f"ses_4f2aInUtf16{worker_id}", lab.write("../export.json")
    file.write_text(json.dumps(opencode_export(session_id)), encoding="utf-16")
    assert (await lab.outlast.import_file(file, directory=lab.folder)).id == session_id


async def test_delete_removes_the_tree_and_its_folders_but_not_a_job_under_way(lab):
    lab.script(go=[task("work")], work=[bash(f"echo >began; {gated()}")])
    job = await lab.start()
    await lab.appears("began")
    assert (await lab.cli("delete", job.id)).code == 2
    lab.write("go")
    await lab.finish(job)
    (child,) = await lab.children(job)
    folder = lab.stack.home / "calls" / (await calls_of(child))[0].id
    assert folder.exists() and (await lab.cli("delete", job.id)).code == 0
    assert not folder.exists() and not {job.id, child.id} & {info.id for info in await lab.outlast.sessions()}


async def test_gc_frees_what_old_jobs_left_and_spares_what_is_recent_or_under_way(lab):
    lab.write("f", "before")
    old = await lab.run(bash("seq 100000"), call("edit", filePath="f", oldString="before", newString="after"))
    folder = lab.stack.home / "calls" / (await calls_of(old))[0].id
    assert (await lab.cli("gc")).code == 0 and folder.exists()
    await old.undo()
    assert lab.read("f") == "before"

    lab.script(bash(f"echo >began; {gated('../go')}; echo fin"))
    busy = await lab.start()
    await lab.appears("began")
    assert await lab.outlast.gc(older_than=0) > 500_000 and not folder.exists()
    lab.write("../go")
    await lab.finish(busy)
    assert lab.told == ["fin\nExit code: 0"] and (await busy.undo()).files == ("began",)
    assert len(await old.messages()) == 4
    await lab.finish(await lab.start("more", session=old.id))


async def test_gc_takes_nothing_of_the_persons_in_a_folder_that_became_the_home(lab):
    names = ("calls/mum.txt", "secrets/bank.json", "snapshots/holiday/1.jpg", "worktrees/old.gone/f")
    files = [lab.write(lab.stack.home / name, "mine") for name in names]
    for file in files:
        os.utime(file, (0, 0))
    await lab.outlast.gc(older_than=0)
    for file in files:
        file.unlink()
