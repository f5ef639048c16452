"""Tells the configured command or webhook that a job needs a person, or has ended."""

import asyncio
import logging
import subprocess

import httpx

from outlast.activities.calls.masking import Masker
from outlast.activities.host import Host
from outlast.base.errors import OutlastError
from outlast.base.ids import now_ms
from outlast.contracts.settings import Secrets
from outlast.jobs import secrets
from outlast.jobs.scope import Scope
from outlast.store.notifications import Notification, Queued

_TIMEOUT_SECONDS = 10
_RETRY_MS = 30_000
_GIVE_UP_MS = 60 * 60 * 1000

logger = logging.getLogger(__name__)


async def deliver(host: Host) -> None:
    for queued in await host.store.read(lambda tx: tx.notifications.due()):
        await _deliver(host, queued)


async def _deliver(host: Host, queued: Queued) -> None:
    """The command runs at most once. The webhook is tried until it takes the news, for an hour."""
    news = queued.notification
    session = await host.store.read(lambda tx: tx.sessions.find(news.session_id))
    if session is None:
        await host.store.write(news.session_id, lambda tx: tx.notifications.remove(queued.seq))
        return
    if session.host != host.name:  # Only its own host has its secrets.
        return
    if not await host.store.write(news.session_id, lambda tx: tx.notifications.take(queued, now_ms() + _RETRY_MS)):
        return
    scope = await host.store.read(Scope.of, news.session_id)
    try:
        private = secrets.load(host.home, scope.configuration.secrets_id)
        if private.notify.command and not queued.due:
            await asyncio.to_thread(_run_command, host, scope, private, news)
        if private.notify.webhook:
            await _post(private.notify.webhook, news)
    except (httpx.HTTPError, httpx.InvalidURL, OutlastError) as error:
        # Only the kind: the error's text holds the URL, which is often a credential.
        logger.warning("Could not notify of %s: %s", news.session_id, type(error).__name__)
        if now_ms() < news.created + _GIVE_UP_MS:
            return
    await host.store.write(news.session_id, lambda tx: tx.notifications.remove(queued.seq))


def _run_command(host: Host, scope: Scope, private: Secrets, news: Notification) -> None:
    facts = {"OUTLAST_SESSION": news.session_id, "OUTLAST_STATE": news.state, "OUTLAST_MESSAGE": _sentence(news)}
    try:
        subprocess.run(
            private.notify.command or (),
            input=news.to_json().encode(),
            cwd=scope.session.workspace.directory,
            env=Masker(scope.settings, private).environment(host.home) | facts,
            timeout=_TIMEOUT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        logger.warning("The notify command of %s failed: %s", news.session_id, type(error).__name__)


async def _post(url: str, news: Notification) -> None:
    async with httpx.AsyncClient(timeout=_TIMEOUT_SECONDS) as http:
        body = news.model_dump(mode="json") | {"text": _sentence(news)}
        (await http.post(url, json=body)).raise_for_status()


def _sentence(news: Notification) -> str:
    return f"{news.title}: {news.state}. {news.reason}".strip()
