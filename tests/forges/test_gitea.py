"""What only Gitea does, on a real one."""

import secrets

import pytest

from outlast.forges import locating
from outlast.forges.protocol import NoAccess
from tests.support.gitea import GiteaHub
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
