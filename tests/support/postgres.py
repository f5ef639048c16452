"""A private PostgreSQL server: from PATH, else from conda-forge."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from outlast.workers.stack.dev_server import free_port
from tests.support.programs import from_conda

# It refuses to run as root.
USER = "nobody" if os.geteuid() == 0 else None


def _programs():
    with pytest.MonkeyPatch.context() as patch:
        if USER:  # Root's own cache is closed to others.
            patch.setenv("OUTLAST_CACHE", str(Path(tempfile.gettempdir(), "outlast-test-programs")))
        return from_conda("initdb", "postgresql").parent


class Server:
    def __enter__(self):
        self._programs = _programs()
        self._folder = Path(tempfile.mkdtemp(prefix="outlast-pg-"))
        self._port = free_port()
        if USER:
            shutil.chown(self._folder, USER)
        self._run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        with suppress(subprocess.CalledProcessError):  # A test that fails may have left it down.
            self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self._port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=300"
        self._run("pg_ctl", "start", "--wait", "--options", options, "--log", self._folder / "log")

    @property
    def pid(self):
        return int((self._folder / "data/postmaster.pid").read_text().split()[0])

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self):
        name, server = f"test_{secrets.token_hex(6)}", f"postgresql://postgres@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def copy_database(self, url):
        """By way of a dump, as a team would."""
        programs = (self._programs / "initdb").resolve().parent
        dump = subprocess.check_output([programs / "pg_dump", url])
        loading = [programs / "psql", "--set=ON_ERROR_STOP=1", copy := self.new_database()]
        subprocess.run(loading, input=dump, check=True, stdout=subprocess.DEVNULL)
        return copy

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "-D", self._folder / "data"]
        subprocess.run(command, user=USER, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
