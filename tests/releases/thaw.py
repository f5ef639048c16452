"""A frozen release, unpacked into a test's folder and opened by today's code."""

import json
import os
import re
import tarfile
from contextlib import asynccontextmanager
from pathlib import Path

import psycopg

from tests.releases.relocation import Relocation

HERE = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in HERE.glob("*/made-by.txt"))


@asynccontextmanager
async def thaw(release, site):
    """Yields the site, whose jobs stand still until `start_worker` or a call that needs the stack. It gains:

    ids        each session's id, by the name of its story
    open_runs  the run of each workflow that was under way, by the same names
    contents   what the release itself read from its store, by session id
    """
    with tarfile.open(HERE / release / f"{site.kind}.tar.xz") as archive:
        archive.extractall(site.place, filter="data")
    manifest = site.place / "manifest.json"
    frozen = json.loads(manifest.read_text())
    here = {frozen["model_url"]: site.model.url, frozen["search_path"]: json.dumps(os.environ["PATH"])[1:-1]}
    if site.kind == "team":
        _restore(site.place / "store.sql", site.database_url)
    relocation = Relocation(frozen["place"], site.place, here)
    relocation.files()
    relocation.store(site.database_url)
    site.ids, site.open_runs = frozen["ids"], frozen["open_runs"]
    site.contents = json.loads(manifest.read_text())["contents"]
    async with site.opened():
        yield site


def _restore(dump, url):
    """Without psql's own commands, and without the settings, some of which an older server lacks."""
    with psycopg.connect(url) as connection:
        connection.execute(re.sub(r"(?m)^(\\(un)?restrict |SET \w+ = ).*$", "", dump.read_text()))
