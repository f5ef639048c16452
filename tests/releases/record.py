"""Runs the stories on the installed outlast, and packs what it has stored. `freeze.py` calls this."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from outlast import __version__
from outlast.base import binaries
from outlast.clients.demo.scripted import ScriptedModel
from tests.releases import contents, promises, stories, surface
from tests.releases.sites import HomeSite, TeamSite
from tests.support import postgres

PLACE = Path("/tmp/outlast-frozen")
# Jobs store their environment, so this stands for the PATH of whoever thaws them.
SEARCH_PATH = "/usr/bin:/bin:/outlast-frozen-path"
_WORKERS_OWN = ("HOME", "OUTLAST_", "TEMPORAL_", "SCRIPTED_KEY")
# These are about the machine and its processes, and are made anew at each start.
_LEFT_OUT = ("stack.json", "temporal-binary.json", "server-password", "logs", "log", "north.log", "faults")


async def record(site, archive):
    site.environment = {"PATH": SEARCH_PATH, "HOME": str(site.user_home)}
    if site.kind == "team":
        # A job on a clone stores its worker's environment, which must not have this network's settings.
        own = {name: value for name, value in site.machine.environment.items() if name.startswith(_WORKERS_OWN)}
        site.machine.environment = own | {"PATH": SEARCH_PATH}
        site.machine.configure(site.model, permission=stories.PERMISSION)
    async with site.opened():
        await site.start_worker()
        jobs = await stories.begin(site)
        runs = {name: await _save_history(site, job) for name, job in jobs.items()}
        await site.stop()
        await stories.end_commands(site)
        manifest = {
            "place": str(site.place),
            "model_url": site.model.url,
            "search_path": SEARCH_PATH,
            "ids": {name: job.id for name, job in jobs.items()},
            "open_runs": {name: run for name, run in runs.items() if run},
            "contents": await contents.of(site.outlast),
        }
        site.write(site.place / "manifest.json", json.dumps(manifest, indent=1))
        if site.kind == "team":
            dump = ["pg_dump", "--inserts", "--no-owner", "--file", site.place / "store.sql", site.database_url]
            subprocess.run(dump, check=True)
        _pack(site.place, archive)


async def _save_history(site, job):
    """Returns the id of the workflow's run, unless the job has ended."""
    workflow = await site.stack.workflow(job.id)
    site.write(site.place / "histories" / f"{job.id}.json", (await workflow.fetch_history()).to_json())
    return None if (await job.info()).has_ended else (await workflow.describe()).run_id


def _pack(place, archive):
    private = [os.fsencode(text) for text in (archive.parents[3], f"{Path.home()}/")]

    def admit(member):
        if Path(member.name).name in _LEFT_OUT and ".git" not in Path(member.name).parts:
            return None
        data = (place / member.name).read_bytes() if member.isfile() else b""
        assert not [text for text in private if text in data], f"{member.name} names this machine"
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(archive, "w:xz") as packed:
        packed.add(place, ".", filter=admit)


async def main(commit, releases):
    folder = Path(releases, __version__)
    folder.mkdir()  # A frozen release is never made again.
    with ScriptedModel(None) as model, postgres.Server() as server:
        for make in (lambda: HomeSite(model, PLACE), lambda: TeamSite(model, PLACE, server.new_database())):
            PLACE.mkdir()
            try:
                site = make()
                await record(site, folder / f"{site.kind}.tar.xz")
            finally:
                shutil.rmtree(PLACE)
    tools = (binaries.find(binaries.TEMPORAL), "pg_dump", "git")
    versions = [subprocess.check_output([tool, "--version"], text=True) for tool in tools]
    (folder / "made-by.txt").write_text("".join([f"outlast {__version__}, commit {commit}\n", *versions]))
    (folder / "surface.txt").write_text(promises.as_text(surface.current()))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
