"""What only Gitea does, on a real one."""

import secrets

import pytest

from outlast.forges import locating
from outlast.forges.protocol import NoAccess
from tests.forges.test_protocol import BRANCH, merge, opened
from tests.support.cases import first_of
from tests.support.gitea import GiteaHub
from tests.support.hub import git
from tests.support.waiting import until


async def test_each_scope_that_a_token_lacks_is_named(gitea_hub):
    def forge(*scopes):
        return locating.connect(gitea_hub.repository, gitea_hub.server.token("bot", scopes))

    for has, lacks in (("repository", "issue"), ("issue", "repository")):
        with pytest.raises(NoAccess, match=rf"required=\[write:{lacks}\]"):
            await forge(f"write:{has}", f"read:{lacks}").access()
    assert (await forge("write:repository", "write:issue", "read:user").access()).login == "bot"


async def test_a_team_that_may_only_read_is_not_taken_for_writers(gitea_server):
    organisation = f"club-{secrets.token_hex(4)}"
    gitea_server.api("POST", "orgs", username=organisation)
    hub = GiteaHub(gitea_server, organisation)

    def add_team(member, level):
        units = dict.fromkeys(("repo.code", "repo.issues", "repo.pulls"), level)
        team = gitea_server.api(
            "POST", f"orgs/{organisation}/teams", name=f"{level}-team", units_map=units, includes_all_repositories=True
        )
        gitea_server.api("PUT", f"teams/{team['id']}/members/{member}")

    add_team("bot", "write")
    assert [await hub.connect().may_write(login) for login in ("owner", "reader")] == [True, False]
    add_team("reader", "read")
    for request in (hub.connect().access(), hub.connect().may_write("reader")):
        with pytest.raises(NoAccess, match="team read-team"):
            await request
    assert not await hub.connect("owner").may_write("reader")


async def test_a_private_repositorys_log_is_for_its_owner_and_others_get_the_summary(gitea_hub):
    gitea_hub.api("PATCH", private=True)
    forge, commit = gitea_hub.connect(), gitea_hub.fail_in_actions("work", "It broke")

    async def failed():
        return [check for check in await forge.checks(commit) if check.state == "failed"]

    (check,) = await until(failed)
    assert await gitea_hub.connect("owner").log(check) == "It broke\n"
    assert await forge.log(check) == check.summary


@first_of("style", ["merge", "squash", "rebase"])
async def test_a_merge_that_moved_the_base_and_was_not_recorded_ends_as_merged(gitea_hub, tmp_path, style):
    hub, forge = gitea_hub, gitea_hub.connect()
    hub.allow_merges(style)
    pull = await opened(hub, {"a.txt": "one"})
    hub.push("main", {"b.txt": "two"})
    git(tmp_path, "clone", "--quiet", hub.url_for("owner"), "clone")
    git(clone := tmp_path / "clone", *(["merge", "--no-edit"] if style == "merge" else ["cherry-pick"]), pull.head)
    git(clone, "push", "origin", "main")
    landed = hub.tip("main")
    for _ in range(2):
        await merge(forge, pull.number, pull.head)
    assert (await forge.pull(pull.number)).state == "merged"
    git(clone, "pull", "--quiet")
    assert git(clone, "rev-list", "--count", f"{landed}..") == ("1" if style == "squash" else "0")
    assert [(clone / name).read_text() for name in ("a.txt", "b.txt")] == ["one", "two"]


async def test_a_pull_request_that_was_emptied_and_closed_is_not_merged(gitea_hub, tmp_path):
    pull = await opened(gitea_hub)
    git(tmp_path, "clone", "--quiet", gitea_hub.url_for("owner"), "clone")
    git(tmp_path / "clone", "push", "--force", "origin", f"main:{BRANCH}")
    await until(lambda: gitea_hub.api("GET", f"pulls/{pull.number}")["head"]["sha"] == gitea_hub.tip("main"))
    gitea_hub.close(pull.number)
    assert (await gitea_hub.connect().pull(pull.number)).state == "closed"
