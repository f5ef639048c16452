"""Pages, tags, rate limits, redirects and failures, on the stand-in for GitHub. Gitea's requests take the same way."""

import asyncio
import time
import traceback
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from outlast.forges import api, locating, words
from outlast.forges.protocol import ForgeDown, ForgeRefused, NoAccess


@pytest.fixture
def hub(github_hub):
    github_hub.open_issue("A title")
    return github_hub


@pytest.fixture
def clock(monkeypatch):
    """The client's."""
    clock = SimpleNamespace(ahead=0, time=lambda: time.time() + clock.ahead)
    monkeypatch.setattr(api, "time", clock)
    return clock


async def pause_after(request):
    with pytest.raises(ForgeDown) as down:
        await request
    return down.value.seconds


async def test_every_page_is_read_even_one_that_follows_a_page_that_has_not_changed(hub):
    forge, commit = hub.connect(), hub.tip("main")
    for count in range(201):
        hub.say(1, str(count))
        if count in (99, 100, 200):
            assert [comment.body for comment in await forge.comments(1)] == list(map(str, range(count + 1)))
    for count in range(101):
        hub.set_check(commit, f"shard {count}", "passed" if count else "failed")
    assert [check.state for check in await forge.checks(commit)] == ["failed", *["passed"] * 100]


async def test_a_link_to_another_host_gives_only_its_page_number(hub):
    hub.say(1, "Hello")
    comment = {"id": 1, "body": "First", "created_at": "2026-01-01T00:00:00Z"}
    link = f'<{hub.server.storage_url}/elsewhere?page=1>; rel="next"'
    hub.fail_once("comments", 200, str([comment]).replace("'", '"'), {"link": link})

    assert [comment.body for comment in await hub.connect().comments(1)] == ["First", "Hello"]
    assert all(seen.url.startswith(hub.repository.api) for seen in hub.server.seen)


async def test_polling_what_has_not_changed_costs_nothing_of_the_rate_limit(hub):
    head, token = hub.push("work", {"a.txt": "one"}), hub.server.tokens[hub.token("bot")]
    await hub.connect().open_pull("work", "main", "A title", "")

    async def poll(forge):
        return await forge.pull(2), await forge.checks(head), await forge.reviews(2), await forge.comments(2)

    first, left = await poll(hub.connect()), token.requests_left
    assert await poll(hub.connect()) == first and token.requests_left == left
    await poll(hub.connect("reader"))
    assert hub.server.seen[-1].status == 200, "one token's replies were shown to another"
    hub.say(2, "News")
    assert (await poll(hub.connect()))[3][0].body == "News" and token.requests_left == left - 1


@pytest.mark.parametrize("left", [0, 1])
async def test_nothing_is_asked_until_the_rate_limit_is_reset_by_the_forges_clock(hub, clock, left):
    token, hub.server.clock_ahead = hub.server.tokens[hub.token("bot")], -7200
    token.requests_left = left
    if left:
        await hub.connect().issue(1)
    for _ in range(2):
        assert await pause_after(hub.connect().issue(1)) == pytest.approx(1800, abs=30)
    assert len(hub.server.seen) == 1 and await hub.connect("owner").issue(1)
    clock.ahead, token.requests_left = 1801, 5000
    assert await hub.connect().issue(1)


@pytest.mark.parametrize(("status", "is_date"), [(403, False), (429, False), (503, True)])
async def test_retry_after_is_obeyed(hub, clock, status, is_date):
    hub.fail_once(
        "issues", status, "", {"retry-after": formatdate(time.time() + 300, usegmt=True) if is_date else "300"}
    )
    for _ in range(2):
        assert await pause_after(hub.connect().issue(1)) == pytest.approx(300, abs=30)
    assert len(hub.server.seen) == 1
    clock.ahead = 301
    assert await hub.connect().issue(1)


async def test_a_secondary_limit_with_no_time_is_waited_out_ever_longer(hub, clock):
    async def pause():
        hub.fail_once("issues", 403, {"message": "You have exceeded a secondary rate limit."})
        clock.ahead += (seconds := await pause_after(hub.connect().issue(1))) + 1
        return seconds

    assert [await pause() for _ in range(3)] == [60, 120, 240]
    await hub.connect().issue(1)
    assert await pause() == 60


@pytest.mark.parametrize(("is_cloud", "waits"), [(True, [0, 1, 2, 0]), (False, [])])
async def test_writes_to_githubs_cloud_are_a_second_apart_and_reads_do_not_wait(hub, monkeypatch, is_cloud, waits):
    async def sleep(seconds):
        slept.append(seconds)

    slept, clock = [], SimpleNamespace(time=time.time, monotonic=lambda: 100)
    monkeypatch.setattr(api, "time", clock)
    monkeypatch.setattr(api, "asyncio", SimpleNamespace(sleep=sleep))
    # In the cloud the pages have another host than the API. No request goes there.
    repository = hub.repository.model_copy(update={"site": hub.server.storage_url} if is_cloud else {})
    await asyncio.gather(*(locating.connect(repository, hub.token("bot")).comment(1, text) for text in "abc"))
    clock.monotonic = lambda: 103
    await (forge := locating.connect(repository, hub.token("bot"))).comment(1, "d")
    assert len(await forge.comments(1)) == 4 and slept == waits


@pytest.mark.parametrize("value", [":true", ": true"])
def test_a_description_that_becomes_a_commits_message_skips_no_checks(value):
    assert words.inert(f"Done.\n\n\nskip-checks{value}") == f"Done.\n\n\nskip-checks\u2060{value}"


async def test_the_token_follows_no_redirect_to_another_host(hub):
    forge, commit, elsewhere = hub.connect(), hub.tip("main"), hub.server.storage_url
    for request in (forge.issue(1), forge.comment(1, "Hello")):
        hub.fail_once("issues", 307, "", {"location": f"{elsewhere}/issues"})
        with pytest.raises(ForgeRefused, match=f"redirects to {elsewhere}, which is not sent its token"):
            await request
    hub.run_workflow(commit, "failed", "It broke")
    (check,) = await forge.checks(commit)
    assert "It broke" in await forge.log(check)
    hub.fail_once("sig=", 302, "", {"location": f"{hub.repository.api}/user"})
    await forge.log(check)

    beyond = [seen for seen in hub.server.seen if seen.url.startswith(elsewhere) or seen.url.endswith("/user")]
    assert [seen.authorization for seen in beyond] == ["", "", ""]


async def test_redirects_without_end_are_given_up(hub):
    for _ in range(9):
        hub.fail_once("issues", 301, "", {"location": "1"})
    with pytest.raises(ForgeDown, match="without end"):
        await hub.connect().issue(1)


@pytest.mark.parametrize(
    ("status", "error"), [(400, ForgeRefused), (401, NoAccess), (403, NoAccess), (429, ForgeDown), (502, ForgeDown)]
)
async def test_an_error_never_has_the_token_even_where_its_words_are_cut_short(hub, status, error):
    token = hub.token("bot")
    hub.fail_once("issues", status, {"message": f"{token} {'x' * 335} {token}"})
    with pytest.raises(error) as raised:
        await hub.connect().issue(1)
    assert "xxx" in str(raised.value) and token[:12] not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("token", ["secret\nline", "secret é", ""])
def test_what_cannot_be_a_token_is_refused_without_being_quoted(hub, token):
    with pytest.raises(NoAccess, match="no token has") as raised:
        locating.connect(hub.repository, token)
    assert "secret" not in str(raised.value)


async def test_a_reply_that_is_not_the_forges_is_named(hub):
    hub.fail_once("issues", 200, "<html>Back soon</html>")
    with pytest.raises(ForgeDown, match="other than JSON"):
        await hub.connect().issue(1)
    hub.fail_once("issues", 200, {"number": 1})
    with pytest.raises(ForgeRefused, match="title: Field required"):
        await hub.connect().issue(1)


async def test_only_the_end_of_a_long_log_is_kept(hub):
    forge, commit = hub.connect(), hub.tip("main")
    hub.run_workflow(commit, "failed", "A passing test é\n" * 20_000 + f"It printed {hub.token('bot')}")
    log = await forge.log(*await forge.checks(commit))
    assert log.startswith("A passing test é\n") and len(log) < api.LOG_BYTES
    assert "It printed" in log and hub.token("bot") not in log
