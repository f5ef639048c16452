"""A store that is damaged, or an older copy, and backups of it. Jobs run directly here, with no stack."""

import asyncio
import io
import shutil
import tarfile
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from outlast.activities import setbacks
from outlast.activities.host import Host
from outlast.base.home import Home
from outlast.clients.cli import soundness
from outlast.clients.sdk import Outlast, OutlastError, UsageError
from outlast.clients.sdk.backups.restoring import restore
from outlast.clients.sdk.backups.saving import back_up
from outlast.jobs import control
from outlast.store import Store, files
from outlast.workers.direct import run_tree
from outlast.workers.stack import launch
from tests.support import wear
from tests.support.lab import Lab, outputs_of
from tests.support.scripts import Held, bash, call, gated
from tests.support.stack import Machine
from tests.support.waiting import until


class Site(Lab):
    def __init__(self, model, folder):
        super().__init__(Machine(folder), None, model, folder)
        self.direct, self.home, self.said = True, Home.open(self.stack.home), []
        self.file, self.copy = self.home.path / "outlast.db", folder / "copy.db"

    @asynccontextmanager
    async def opened(self):
        async with Outlast.open(self.home.path, progress=self.said.append) as self.outlast:
            yield self.outlast

    async def one_job(self, *steps, **options):
        async with self.opened():
            return (await self.run(*steps, **options)).id

    async def abandoned_job(self):
        """Its process dies, and its command lives on."""
        async with self.opened():
            self.script(bash(f"echo x >f; {gated()}"))
            job = await self.start()
            await self.appears("f")
            for task in (running := self.outlast._connection.direct_jobs._running).values():
                task.cancel()
            await asyncio.wait(running.values())
            running.clear()
            return job

    async def go_on(self, session_id):
        """As a worker would, and as a person would when it suspends. Returns what they were shown."""
        async with self.opened() as outlast:
            store = await Store.open(self.home.database_url)
            await setbacks.check_all(host := Host(self.home, store))
            shown = await (await outlast.job(session_id)).info()
            await store.write(session_id, control.resume, session_id)
            await asyncio.wait_for(run_tree(host, session_id), 60)
            store.close()
            return shown

    async def problems(self):
        try:
            return [text async for level, text in soundness.of_store(self.home) if level == "problem"]
        except OutlastError as error:
            return [str(error)]

    @property
    def heard(self):
        return "\n".join(self.model.requests[-1].contents("user"))

    def kept(self, name):
        return [path.read_bytes() for path in self.home.path.glob(f"set-aside/*/{name}")]


@pytest.fixture
def site(model, tmp_path, monkeypatch):
    async def no_stack(*_):
        raise OutlastError("There is no stack here.")

    monkeypatch.setattr(launch, "up", no_stack)
    return Site(model, tmp_path)


HARMS = {
    "garbage": lambda file: file.write_bytes(b"x" * 9000),
    "empty": lambda file: file.write_bytes(b""),
    "truncated": wear.truncate,
    "zeroed": wear.zero_middle,
    "a bad page": lambda file: wear.spoil_page(file, "sessions"),
    "a table dropped": lambda file: wear.execute(file, "DROP TABLE sessions"),
}


@pytest.mark.parametrize("harm", HARMS)
async def test_a_damaged_file_is_named_and_a_backup_replaces_it(site, tmp_path, harm):
    session_id = await site.one_job("Done.")
    await back_up(site.home, backup := tmp_path / "backup")
    HARMS[harm](site.file)
    damaged = site.file.read_bytes()
    with pytest.raises(OutlastError, match=r"outlast\.db is damaged.*outlast restore"):
        async with site.opened() as outlast:
            await outlast.sessions()
    assert "outlast.db is damaged" in (await site.problems())[0]
    with pytest.raises(OutlastError, match="is damaged"):
        await back_up(site.home, tmp_path / "second")

    await restore(site.home, backup, site.said.append)
    async with site.opened() as outlast:
        assert [info.id for info in await outlast.sessions()] == [session_id]
    assert site.kept("outlast.db") == [damaged] and not await site.problems()


async def test_the_server_names_a_damaged_store(site):
    HARMS["garbage"](site.file)
    ran = await site.cli("serve", "--port", "0")
    assert ran.code == 1 and "outlast.db is damaged" in ran.err and "Traceback" not in ran.err, ran


async def test_a_missing_store_is_said_and_its_log_kept(site):
    session_id = await site.one_job(bash("true"))
    site.file.rename(site.file.with_name("outlast.db-wal"))
    assert "is missing" in (await site.problems())[0] and not site.file.exists()
    async with site.opened() as outlast:
        assert not await outlast.sessions()
    assert "was missing" in site.said[0] and site.kept("outlast.db-wal") and session_id in (await site.problems())[0]


async def test_salvage_keeps_what_can_be_read(site):
    session_id = await site.one_job("Worth keeping.")
    with pytest.raises(UsageError, match="not damaged"):
        await restore(site.home, None, site.said.append)
    wear.spoil_page(site.file, "events")
    await restore(site.home, None, site.said.append)
    async with site.opened() as outlast:
        assert await (await outlast.job(session_id)).text() == "Worth keeping."
    assert any("lost: events" in text for text in site.said) and site.kept("outlast.db") and not await site.problems()


@pytest.mark.parametrize(
    "harm",
    [
        "UPDATE sessions SET identity = '{\"id' WHERE active",
        "UPDATE sessions SET notes = CAST(x'ff00fe' AS TEXT) WHERE active",
        "UPDATE parts SET data = x'7a0102' WHERE id IN (SELECT key FROM ledger WHERE open_in > '')",
        "UPDATE messages SET data = 'text' WHERE seq = (SELECT max(seq) FROM messages)",
        "UPDATE ledger SET note = x'747b' WHERE open_in > ''",
    ],
)
async def test_a_job_with_a_broken_row_can_be_aborted_and_harms_no_other(site, harm):
    other = await site.one_job("Untouched.")
    job = await site.abandoned_job()
    wear.execute(site.file, harm)
    assert job.id in (await site.problems())[0] and site.stack.commands()

    async with site.opened() as outlast:
        assert {info.id for info in await outlast.sessions()} == {other, job.id}
        assert await (await outlast.job(other)).text() == "Untouched."
        ended = await (await outlast.job(job.id[:12])).abort()
        assert ended.state == "aborted"
        await (await outlast.job(job.id)).export()
    await until(lambda: not site.stack.commands(), "the command to end")
    assert "ledger" in harm or (site.kept("*") and "set aside" in ended.reason + ended.notice)
    assert not await site.problems()


@pytest.mark.parametrize(("harm", "code"), [(Path.unlink, 0), (HARMS["garbage"], 1)], ids=["deleted", "garbage"])
async def test_abort_ends_the_command_of_a_job_that_the_store_has_lost(site, harm, code):
    job = await site.abandoned_job()
    harm(site.file)
    ran = await site.cli("abort", job.id[:12])
    assert ran.code == code and "commands have been ended" in ran.err and "Traceback" not in ran.err, ran
    await until(lambda: not site.stack.commands(), "the command to end")


async def test_calls_that_ran_after_the_copy_are_named_and_not_run_again(site):
    async with site.opened():
        edit = call("edit", filePath="f", oldString="a", newString="aa")
        site.script([bash(f"printf a >f; {gated()}"), edit, bash("echo x >>g; exit 7")], "Done.")
        job = await site.start()
        await site.appears("f")
        wear.copy_database(site.file, site.copy)
        site.write("go")
        await site.finish(job)
    wear.put_back(site.copy, site.file)
    assert "older copy" in (await site.problems())[0]

    shown = await site.go_on(job.id)
    assert "set back" in shown.reason and "edit: f; bash: echo x >>g; exit 7 (exit code 7)" in shown.notice
    assert (site.read("f"), site.read("g")) == ("aa", "x\n") and site.heard.count("was set back") == 1
    assert "Exit code: 0" in site.told[0] and all("was not run again" in text for text in site.told[1:])
    assert not await site.problems()


async def test_a_check_that_passed_after_the_copy_is_run_anew(site):
    async with site.opened():
        site.script(held := Held("Done."))
        job = await site.start(until="echo x >>checks")
        await until(lambda: held.asked, "the request")
        wear.copy_database(site.file, site.copy)
        held.release()
        await site.finish(job)
    wear.put_back(site.copy, site.file)
    assert "the job's check" in (await site.go_on(job.id)).notice
    assert site.read("checks") == "x\nx\n" and not list(site.home.calls.glob("*-check-1"))


async def test_the_same_id_is_told_what_a_job_that_the_store_lost_has_done(site):
    await site.one_job("First.")
    wear.copy_database(site.file, site.copy)
    await site.one_job(bash("echo x >>f"), id="once")
    wear.put_back(site.copy, site.file)
    async with site.opened():
        info = await site.reaches(await site.start(id="once"), "suspended")
    assert "bash: echo x >>f" in info.notice and site.read("f") == "x\n"


@pytest.mark.parametrize("way", ["backup", "copy of the home"])
async def test_a_running_job_goes_on_after_its_home_is_lost(site, tmp_path, way):
    async with site.opened():
        site.script([bash(f"echo x >>f; echo early; {gated()}"), bash("echo y >>f")], "Done.")
        job = await site.start()
        await site.appears("f")
        await back_up(site.home, backup := tmp_path / "backup")
        wear.copy_database(site.file, site.copy)
        shutil.copytree(site.home.path, tmp_path / "whole", ignore=shutil.ignore_patterns("outlast.db*"))
        site.write("go")
        await site.finish(job)
    shutil.rmtree(site.home.path)
    if way == "backup":
        await restore(Home.open(site.home.path), backup, site.said.append)
        private = [backup, site.file, *site.home.path.glob("secrets/*")]
        assert {path.stat().st_mode & 0o777 for path in private} == {0o600} and len(private) == 3
    else:
        (tmp_path / "whole").rename(site.home.path)
        wear.put_back(site.copy, site.file)

    assert "may already have happened" in (await site.go_on(job.id)).notice
    async with site.opened() as outlast:
        outputs = await outputs_of(job := await outlast.job(job.id))
        assert (await job.info()).state == "done" and all("is unknown" in text for text in outputs)
    assert site.read("f") == "x\ny\n" and "may already have happened" in site.heard


def _repacked(backup, change):
    result = io.BytesIO()
    with tarfile.open(backup) as old, tarfile.open(fileobj=result, mode="w:gz") as new:
        for member in old:
            content = old.extractfile(member)
            if found := change(member, content and content.read()):
                member.size = len(found)
            if found is not False:
                new.addfile(member, io.BytesIO(found or b""))
    return result.getvalue()


async def test_a_backup_that_is_not_whole_is_refused_and_changes_nothing(site, tmp_path):
    def misplace(member, data):
        member.name = member.name.replace("secrets/", "../")
        return data

    await site.one_job("Done.")
    await back_up(site.home, backup := tmp_path / "backup")
    with pytest.raises(UsageError, match="exists already"):
        await back_up(site.home, backup)
    wear.execute(other := tmp_path / "other.db", "CREATE TABLE t (a)")
    whole, before = backup.read_bytes(), (site.file.read_bytes(), files.identity(site.file))
    for content in (
        b"",
        b"some text",
        whole[: len(whole) // 2],
        whole[:-4],
        other.read_bytes(),
        site.file.read_bytes()[:20_000],
        _repacked(backup, lambda member, data: data + b" " if member.name.startswith("secrets/") else data),
        _repacked(backup, lambda member, data: False if member.name == "outlast.db" else data),
        _repacked(backup, misplace),
    ):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(UsageError, match="Nothing was changed"):
            await restore(site.home, tmp_path / "bad", site.said.append)
    assert (site.file.read_bytes(), files.identity(site.file)) == before and not site.kept("*")


async def test_a_restore_can_be_taken_back_from_what_it_set_aside(site, tmp_path):
    first = await site.one_job("First.")
    await back_up(site.home, backup := tmp_path / "backup")
    second = await site.one_job(bash("echo x >f"))
    await restore(site.home, backup, site.said.append)
    assert second in site.said[-1] and not await site.problems()
    async with site.opened() as outlast:
        assert await outlast.gc() == 0 and second in site.said[-1]
    await restore(site.home, next(site.home.path.glob("set-aside/*/outlast.db")), site.said.append)
    async with site.opened() as outlast:
        assert [info.id for info in await outlast.sessions()] == [first, second]
        await (await outlast.job(second)).undo()
    assert site.read("f") is None


async def test_postgresql_is_left_to_its_own_tools_and_a_dump_repeats_nothing(site, postgres_server, monkeypatch):
    monkeypatch.setenv("OUTLAST_DATABASE_URL", url := postgres_server.new_database())
    with pytest.raises(UsageError, match="pg_dump"):
        await back_up(site.home, site.copy)
    async with site.opened():
        site.script([bash(f"echo x >>f; {gated()}"), bash("echo y >>f")], "Done.")
        job = await site.start()
        await site.appears("f")
        older = postgres_server.copy_database(url)
        site.write("go")
        await site.finish(job)
    monkeypatch.setenv("OUTLAST_DATABASE_URL", older)
    assert "older copy" in (await site.problems())[0]
    assert "bash: echo y >>f (exit code 0)" in (await site.go_on(job.id)).notice
    assert site.read("f") == "x\ny\n" and not await site.problems()
