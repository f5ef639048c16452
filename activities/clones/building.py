"""Clones the repository, reads its configuration on this host, and puts back what the job has changed."""

import asyncio
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import AsyncFileLock

from outlast import config
from outlast.activities import ground
from outlast.activities.clones.arriving import Arrival, arrive
from outlast.activities.host import Host
from outlast.base.errors import ConfigError, OutlastError
from outlast.contracts.workspace import Workspace
from outlast.jobs import clones, secrets
from outlast.store.errors import StoreUnavailable
from outlast.store.records import Origin
from outlast.store.session import Session
from outlast.store.team import CarriedFile
from outlast.workspaces import sandbox
from outlast.workspaces.git import Git, git_in
from outlast.workspaces.snapshots import Change, disk
from outlast.workspaces.worktrees import pushing
from outlast.workspaces.worktrees.checkout import Checkout, branch_of
from outlast.workspaces.worktrees.removing import remove
from outlast.workspaces.worktrees.surveying import note_start

# The worker's own way to the store, to Temporal and to the collector is not the job's.
_WITHHELD = ("OUTLAST_", "TEMPORAL_", "OTEL_", "PG")

logger = logging.getLogger(__name__)


async def ensure(host: Host, root_id: str) -> None:
    host.home.clones.mkdir(exist_ok=True)
    async with AsyncFileLock(host.home.clones / f"{root_id}.lock"):
        root = await host.store.write(root_id, lambda tx: tx.sessions.get(root_id))
        if (origin := root.origin) is None or ground.is_built(root):
            return
        folder, environment = host.home.clones / f"{root.id}-{origin.generation}", _environment(host, root)
        rebuilding = not (origin.is_built and folder.exists())
        if rebuilding and folder.exists():
            await _clear(host, root.id, folder)
        base = await asyncio.to_thread(_clone, root.id, origin, folder, environment) if rebuilding else origin.base
        workspace = Workspace.at(folder, Path(environment.get("HOME") or Path.home()))
        # Before the job's own changes are put back: trust was given to the repository.
        loaded = await asyncio.to_thread(_configuration, host, workspace, environment, origin.trust)
        if rebuilding:
            carried = await host.store.read(lambda tx: tx.team.carried(root.id))
            await asyncio.to_thread(_put_back, git_in(folder, environment), origin, carried)
        arrival = Arrival(
            origin.generation, base, workspace, loaded, secrets.save(host.home, loaded.secrets), rebuilding
        )
        try:
            await host.store.write(root.id, arrive, root.id, arrival)
        except StoreUnavailable:  # It may have committed. If not, `gc` removes the file.
            raise
        except OutlastError:
            secrets.discard(host.home, arrival.secrets_id)
            raise


def _environment(host: Host, root: Session) -> dict[str, str]:
    """In the embedded stack that of the submitting shell, and in a team the worker's own."""
    if not host.name and root.configuration:
        with suppress(OutlastError):
            return secrets.load(host.home, root.configuration.secrets_id).environment
    return {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}


async def _clear(host: Host, root_id: str, folder: Path) -> None:
    """Mostly a build that was cut off. But a store that was put back from a copy may not know of work there."""
    copies = await host.store.read(clones.copies, root_id)
    for note in await asyncio.to_thread(remove, host.home, Checkout.clone(folder), copies):
        logger.warning("%s", note)
    if folder.exists():
        raise OutlastError(f"The clone cannot be built, since {folder} may hold work. Move it away, and resume.")


def _clone(root_id: str, origin: Origin, folder: Path, environment: Mapping[str, str]) -> str:
    options = ("--quiet", "--no-checkout", "--origin=origin")  # `clone.defaultRemoteName` would give it another name.
    git_in(folder.parent, environment).run("clone", *options, "--", origin.url, folder)
    git, wanted = git_in(folder, environment), origin.base or origin.ref or "HEAD"
    names = (f"{name}^{{commit}}" for name in (wanted, f"origin/{wanted}"))
    base = next(
        filter(None, (git.line("rev-parse", "--quiet", "--verify", name, accept=(0, 1)) for name in names)), None
    )
    if base is None:
        git.run("fetch", "--quiet", "--", "origin", wanted)
        base = git.line("rev-parse", "FETCH_HEAD^{commit}")
    git.run("checkout", "--quiet", "-B", branch_of(root_id), base)
    note_start(Checkout.clone(folder))
    return base


def _configuration(host: Host, workspace: Workspace, environment: Mapping[str, str], trust: bool) -> config.Loaded:
    loaded = config.load(workspace, environment, trusted=lambda _: trust, keys=config.Keyring(host.home).keys())
    if loaded.untrusted:
        raise ConfigError(f"The repository needs your trust: {loaded.untrusted[0]}. Resume with --reload --trust.")
    sandbox.check(loaded.settings.sandbox, environment)
    return loaded


def _put_back(git: Git, origin: Origin, files: Sequence[CarriedFile]) -> None:
    """On top of what was pushed, so that the next push goes on from there."""
    folder = git.directory
    if pushing.obtain(git, origin.shared):
        git.without_hooks().run("reset", "--quiet", "--keep", origin.shared)
    changes = [Change(path=folder / file.path, before=None, after=file.version) for file in files]
    disk.write_all(changes, {folder / file.path: file.content for file in files})
