"""A program that was written against a release finds all that it used."""

import click
import pytest

from outlast import plugins
from outlast.activities import signals
from outlast.clients import sdk
from outlast.clients.cli.main import outlast
from outlast.clients.server.routes import files
from tests.releases import promises, surface
from tests.releases.thaw import HERE

JOB = "outlast.clients.sdk.Job"


def broken_since(release):
    return promises.broken(promises.from_text((HERE / release / "surface.txt").read_text()), surface.current())


def test_the_surface_of_a_release_is_still_there(release):
    assert broken_since(release) == []


def test_a_removal_is_caught(monkeypatch):
    gc = outlast.commands["gc"]
    monkeypatch.setattr(gc, "params", [item for item in gc.params if item.name != "older_than"])
    monkeypatch.delitem(outlast.commands, "fork")
    monkeypatch.setattr(files.router, "routes", [item for item in files.router.routes if item.path != "/find/file"])
    monkeypatch.setattr(signals, "SIGNALS", [name for name in signals.SIGNALS if name != "compact"])
    monkeypatch.delattr(sdk.Job, "redo")
    monkeypatch.delattr(sdk.SessionInfo, "has_ended")
    monkeypatch.setattr(plugins, "__all__", [name for name in plugins.__all__ if name != "Blocked"])
    assert broken_since("0.1.0") == [
        "command outlast fork: is gone",
        "command outlast gc: no longer takes --older-than VALUE",
        "route GET /find/file: is gone",
        "signal compact: is gone",
        f"{JOB}.redo(): is gone",
        "outlast.clients.sdk.SessionInfo: no longer has .has_ended",
        "outlast.plugins.Blocked: is gone",
    ]


async def renamed(self, words, *, id=None): ...
async def reordered(self, id=None, text=""): ...
async def stricter(self, text, *, id): ...
def not_awaitable(self, text, *, id=None): ...
async def extended(self, text="", urgent=False, *, id=None, author=None): ...


@pytest.mark.parametrize(
    ("steer", "complaint"),
    [
        (renamed, "no longer takes text="),
        (reordered, "no longer takes text as argument 1"),
        (stricter, "now requires id"),
        (not_awaitable, "no longer is a coroutine"),
    ],
)
def test_a_changed_signature_is_caught(monkeypatch, steer, complaint):
    before = surface.of_module(sdk)
    monkeypatch.setattr(sdk.Job, "steer", steer)
    assert f"{JOB}.steer(): {complaint}" in promises.broken(before, surface.of_module(sdk))


def test_additions_pass(monkeypatch):
    before = surface.current()
    monkeypatch.setattr(sdk.Job, "steer", extended)
    monkeypatch.setattr(sdk.Job, "nudge", stricter, raising=False)
    monkeypatch.setitem(outlast.commands, "new", click.Command("new", params=[click.Argument(["needed"])]))
    monkeypatch.setattr(outlast.commands["gc"], "params", [*outlast.commands["gc"].params, click.Option(["--new"])])
    assert surface.current() != before and promises.broken(before, surface.current()) == []
