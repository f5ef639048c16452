"""A job's changes are undone, merged and pushed."""

import os

from tests.chaos.episodes.common import append, differences, files, server_of
from tests.chaos.patience import post
from tests.support.scripts import call


async def _order(http, path, body=None):
    response = await post(http, path, body)
    assert response.is_success, response.text


async def undo_and_merge(lab, _):
    for name in ("changed", "removed"):
        lab.write(name, "end\n")
    lab.commit_all()
    patch = "*** Begin Patch\n*** Delete File: removed\n*** Add File: new/added\n+added\n*** End Patch"
    lab.script([append(0, "changed"), call("apply_patch", patchText=patch)])
    job = await lab.finish(await lab.start(worktree=True))
    there, first = lab.folder / (await job.info()).directory, (await job.messages())[0].info.id
    before = {"changed": "end\n", "removed": "end\n"}
    after = {"changed": "0\nend\n", "new/added": "added\n"}
    lab.write("mine", "uncommitted\n")
    async with await server_of(lab) as http:
        await _order(http, f"/session/{job.id}/revert", {"messageID": first})
        found = differences(files(there), before)
        await _order(http, f"/session/{job.id}/unrevert")
        found += differences(files(there), after)
        await _order(http, f"/session/{job.id}/merge")
    found += differences(files(lab.folder), after | {"mine": "uncommitted\n"})
    return found + differences((lab.git("status", "--porcelain"), lab.git("branch")), ("?? mine\n", "* main\n"))


async def linked_file(lab, _):
    """It is written in place, by the edit and by the undo. A formatter follows the edit."""
    lab.configure(formatter={"touch": {"command": ["touch", "$FILE"], "extensions": [".txt"]}})
    os.link(lab.write("log.txt", "end\n"), lab.folder / "twin")
    job = await lab.run(append(0, "log.txt"))
    found = differences(files(lab.folder), dict.fromkeys(("log.txt", "twin"), "0\nend\n"))
    async with await server_of(lab) as http:
        await _order(http, f"/session/{job.id}/revert", {"messageID": (await job.messages())[0].info.id})
    return found + differences(files(lab.folder), dict.fromkeys(("log.txt", "twin"), "end\n"))


async def pushed_clone(lab, _):
    lab.write("log", "end\n")
    lab.commit_all()
    await lab.run(append(0), directory=None, repo=str(lab.folder), push=True, auto=True)
    (branch,) = lab.git("branch", "--list", "outlast/*").split()
    return differences((lab.git("show", f"{branch}:log"), lab.git("rev-list", "--count", branch)), ("0\nend\n", "2\n"))
