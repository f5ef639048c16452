"""Workers, hosts and tenants."""

import re
import socket
from typing import TYPE_CHECKING, Any

import click

from outlast.base.errors import OutlastError, UsageError
from outlast.clients.cli.commands import common

if TYPE_CHECKING:
    from outlast.clients.sdk import Outlast

_COUNT = click.IntRange(min=1)


@click.command(context_settings={"show_default": True})
@click.option("--host", "name", default=socket.gethostname, metavar="NAME", help="One name for each home.")
@click.option("--max-jobs", type=_COUNT, default=200, help="Unfinished jobs that may be placed here.")
@click.option("--max-activities", type=_COUNT, default=500, help="Model and tool calls at once.")
@click.option("--move-after", type=common.duration, default="2m", metavar="TIME", help="Another host's silence.")
@click.option("--drain", "drain_seconds", type=common.duration, default="10m", metavar="TIME", help="After SIGTERM.")
@click.option("--health-port", type=click.IntRange(1, 65535), help="For /healthz and /readyz, on loopback.")
def worker(name: str, **limits: Any) -> None:
    """Serve this host's workspaces for a team, in the foreground."""
    import asyncio

    from outlast.base import binaries
    from outlast.base.home import Home, is_team, write_private

    home = Home.open()
    if not is_team():
        raise UsageError("Set TEMPORAL_ADDRESS and OUTLAST_DATABASE_URL. Without them, `outlast up` starts a worker.")
    if not re.fullmatch(r"[\w.-]{1,100}", name, re.ASCII):
        raise UsageError("A host's name has letters, digits, dots, dashes and underscores.")
    if home.host not in ("", name):
        raise UsageError(f"{home.path} is the home of the host {home.host}, and its jobs know it by that name.")
    write_private(home.path / "host", name)

    from outlast.workers import worker
    from outlast.workers.membership import WorkerOptions

    asyncio.run(binaries.ensure(binaries.RIPGREP, common.note))
    worker.preload()
    try:
        asyncio.run(worker.serve(home, None, lambda: common.note(f"Serving {name}."), WorkerOptions(name, **limits)))
    except RuntimeError as error:
        raise OutlastError(f"Temporal cannot be used: {error}") from None


@click.command()
@common.json_option
@common.with_sdk
async def hosts(outlast: "Outlast", as_json: bool) -> None:
    """List a team's hosts."""
    from outlast.clients.cli.output.terminal import print_json

    found = await outlast.team.hosts()
    if as_json:
        return print_json(found)
    for host in found:
        click.echo(f"{host.name:<24} {host.state:<9} {host.jobs:>4} of {host.capacity} jobs  {host.version}")
    return None if found else common.note("No worker has reported. `outlast worker` starts one.")


@click.command()
@common.session_argument
@click.option("--to", metavar="HOST", help="Default: the least loaded.")
@common.with_sdk
async def move(outlast: "Outlast", session: str, to: str | None) -> None:
    """Move a job that was started with --repo to another host."""
    common.note(f"It goes on on {await (await outlast.job(session)).move(to)}.")


@click.group()
def tenant() -> None:
    """Give tenants tokens and spending limits."""


@tenant.command()
@click.argument("name")
@common.with_sdk
async def token(outlast: "Outlast", name: str) -> None:
    """Print a new API token, adding the tenant if it is new."""
    click.echo(await outlast.team.issue_token(name))


@tenant.command()
@click.argument("name")
@common.with_sdk
async def revoke(outlast: "Outlast", name: str) -> None:
    """Revoke all of a tenant's tokens. Its sessions stay."""
    common.note(f"Revoked {await outlast.team.revoke_tokens(name)}.")


@tenant.command()
@click.argument("name")
@click.argument("dollars", type=click.FloatRange(0, 1e12), required=False)
@common.with_sdk
async def limit(outlast: "Outlast", name: str, dollars: float | None) -> None:
    """Set how much a tenant may spend in all. With no DOLLARS, there is no limit."""
    await outlast.team.limit_spending(name, dollars)


@tenant.command("list")
@common.with_sdk
async def list_tenants(outlast: "Outlast") -> None:
    """Show what each tenant with a token has spent."""
    for name, account in (await outlast.team.accounts()).items():
        most = "no limit" if account.spending_limit is None else f"${account.spending_limit:,.2f}"
        click.echo(f"{name:<24} ${account.spent:,.4f} of {most}")


COMMANDS = [worker, hosts, move, tenant]
