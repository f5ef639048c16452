"""Keeping provider keys."""

import sys
from typing import TYPE_CHECKING

import click

from outlast.base.errors import UsageError
from outlast.clients.cli.commands import common

if TYPE_CHECKING:
    from outlast.config import Keyring


@click.group()
def auth() -> None:
    """Store provider keys in a file that only you can read."""


@auth.command()
@click.argument("provider")
@click.option("--add", is_flag=True, help="Keep the provider's other keys. A job turns to the next when one fails.")
def login(provider: str, add: bool) -> None:
    """Store a key, typed at the prompt or piped in."""
    from outlast.models.providers import KNOWN

    typed = click.prompt("Key", hide_input=True, err=True) if common.is_interactive() else sys.stdin.read(10_000)
    keys = typed.removeprefix("\ufeff").split()
    if len(keys) != 1 or not (keys[0].isascii() and keys[0].isprintable()):
        raise UsageError("Give one key: ASCII, with no spaces in it.")
    _keyring().set(provider, (keys[0],), add=add)
    common.note("Stored. New jobs use it, and so does `outlast resume --reload`.")
    if provider not in KNOWN:
        common.note(f"{provider!r} must be a provider in your configuration. Built in: {', '.join(KNOWN)}.")


@auth.command()
@click.argument("provider")
def logout(provider: str) -> None:
    """Forget a provider's keys."""
    if provider not in _keyring().keys():  # noqa: SIM118 - it is no dictionary.
        raise UsageError(f"No key is stored for {provider!r}.")
    _keyring().set(provider, ())
    common.note("Forgotten. Jobs that have begun keep their own copy.")


@auth.command("list")
def list_keys() -> None:
    """Show which providers have stored keys."""
    for provider, keys in _keyring().keys().items():
        click.echo(f"{provider}  {', '.join(f'…{key[-4:]}' if len(key) > 16 else '…' for key in keys)}")


def _keyring() -> "Keyring":
    from outlast.base.home import Home
    from outlast.config import Keyring

    return Keyring(Home.open())


COMMANDS = [auth]
