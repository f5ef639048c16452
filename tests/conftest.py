import os
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from outlast.base import garbage
from outlast.clients.demo.scripted import ScriptedModel
from tests.support import forks, gitea, postgres
from tests.support.desk import Desk
from tests.support.github.hub import GitHubHub
from tests.support.lab import lab_on
from tests.support.stack import Stack
from tests.support.team import team_lab
from tests.support.trees import Trees

IN_MEMORY = "/dev/shm"
LONGEST_FIRST = ("chaos", "stack", "team", "releases", "clients", "long_jobs", "crashes", "playbooks", "extensions")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=3000)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Keep the shared stack's store in PostgreSQL.")
    parser.addoption(
        "--no-shortcuts", action="store_true", help="Use the disk, fork nothing, ignore the mark `direct`."
    )
    parser.addoption("--slow", action="store_true", help="Run the tests that are marked as slow too.")
    parser.addoption("--sequences", default="1", metavar="[FIRST-]LAST", help="The seeds for tests/sequences.")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    garbage.collect_seldom()
    if _has_room_in_memory() and not config.getoption("--no-shortcuts"):
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", IN_MEMORY)
    if hasattr(config, "workerinput"):
        forks.meeting_place = (folder := config.workerinput["forks"]) and Path(folder)
    elif sys.platform == "linux" and not config.getoption("--no-shortcuts"):
        config.add_cleanup((kept := ExitStack()).close)
        kept.enter_context(forks.new_meeting_place())


def _has_room_in_memory():
    """For the tests' files, which need not reach a disk: no test cuts the power."""
    if not os.access(IN_MEMORY, os.W_OK):
        return False
    found = os.statvfs(IN_MEMORY)
    return found.f_bavail * found.f_frsize > 8e9 and not found.f_flag & os.ST_NOEXEC


def pytest_configure_node(node):
    node.workerinput["forks"] = forks.meeting_place and str(forks.meeting_place)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A long test that began last would leave the other processes idle."""
    ranks = {folder: rank for rank, folder in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: ranks.get(item.path.parent.name, len(ranks)))
    for item in items:
        is_on_gitea = "gitea_server" in item.fixturenames or "[gitea" in item.name
        if is_on_gitea and not item.get_closest_marker("slow"):  # One process, and so one Gitea, serves them all.
            item.add_marker(pytest.mark.xdist_group("gitea"))


def pytest_collection_finish():
    garbage.settle()


def pytest_terminal_summary(terminalreporter):
    passed = terminalreporter.stats.get("passed", [])
    if tallies := [Counter(dict(report.user_properties).get("tally")) for report in passed if report.user_properties]:
        counts = ", ".join(f"{name}: {count}" for name, count in sorted(sum(tallies, Counter()).items()))
        terminalreporter.line(f"{len(tallies)} sequences. {counts}.")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("It needs --slow.")


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_real_home(tmp_path_factory):
    """No test may reach the stack, the database or the keys of whoever runs the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            is_ours = name.startswith(
                ("OUTLAST_", "OPENCODE_", "TEMPORAL_", "OTEL_", "GH_", "GITHUB_", "GITEA_", "FORGEJO_")
            )
            if (is_ours and name not in ("OUTLAST_CACHE", "OUTLAST_CONDA_CHANNEL")) or name.endswith("_API_KEY"):
                patch.delenv(name)
        patch.setenv("OUTLAST_HOME", str(tmp_path_factory.mktemp("unused-home")))
        yield


@pytest.fixture(scope="session")
def postgres_server():
    with postgres.Server() as server:
        yield server


@pytest.fixture(scope="session")
def gitea_server():
    with gitea.Server() as server:
        yield server


@pytest.fixture
def gitea_hub(gitea_server):
    return gitea.GiteaHub(gitea_server)


@pytest.fixture
def github_hub():
    with GitHubHub() as hub:
        yield hub


@pytest.fixture(params=["gitea", "github"])
def hub(request):
    """A new repository on each kind of forge."""
    return request.getfixturevalue(f"{request.param}_hub")


@pytest.fixture(scope="session")
def stack(tmp_path_factory, request):
    """One for each test process. A test that kills a part of it leaves the supervisor to mend that."""
    with Stack(tmp_path_factory.mktemp("stack")) as shared:
        if request.config.getoption("--postgres"):
            shared.environment["OUTLAST_DATABASE_URL"] = request.getfixturevalue("postgres_server").new_database()
        yield shared


@pytest.fixture
def own_stack(tmp_path_factory):
    """Not started."""
    with Stack(tmp_path_factory.mktemp("stack")) as own:
        yield own


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def model():
    with ScriptedModel(lambda _: pytest.fail("This test has no script.")) as server:
        yield server


@pytest.fixture
async def lab(stack, model, tmp_path, request):
    marker = request.node.get_closest_marker("direct")
    may_be_direct = "monkeypatch" in request.fixturenames or not request.config.getoption("--no-shortcuts")
    async with lab_on(stack, model, tmp_path) as opened:
        opened.direct = bool(marker and all(marker.args)) and may_be_direct  # A patch reaches no other process.
        yield opened
        for info in await opened.outlast.schedules.list():  # None outlives its test on the shared stack.
            await opened.outlast.schedules.remove(info.name)


@pytest.fixture(params=["temporal", "direct"])
def either_way(request, lab):
    lab.direct = request.param == "direct"


@pytest.fixture
async def team(postgres_server, model, tmp_path):
    async with team_lab(postgres_server, model, tmp_path) as opened:
        yield opened


@pytest.fixture
def trees(tmp_path, monkeypatch):
    return Trees(tmp_path, monkeypatch)
