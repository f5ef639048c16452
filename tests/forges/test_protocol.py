"""What every forge must do, on a real Gitea and on the stand-in for GitHub."""

import pytest

from outlast.forges import locating
from outlast.forges.protocol import ForgeDown, ForgeRefused, NoAccess
from tests.support.cases import first_of
from tests.support.hub import Said, usually_only_on
from tests.support.waiting import until

BRANCH = "outlast/fix-#1+é"


async def opened(hub, files=None):
    hub.push(BRANCH, files or {"a.txt": "one\ntwo\nthree\n"}, by="bot")
    return await hub.connect().open_pull(BRANCH, "main", "A title", "A body")


async def merge(forge, number, commit):
    async def is_answered():
        try:
            await forge.merge(number, commit)
        except ForgeDown:
            return False
        return True

    await until(is_answered)


async def test_a_remote_leads_to_its_forge_its_token_and_its_access(hub):
    repository = await locating.locate(hub.url_for("owner"), {})
    assert repository == hub.repository
    over_ssh = f"git@an-alias:{repository.owner}/{repository.name}.git"
    assert await locating.locate(over_ssh, {"OUTLAST_FORGE_URL": f"{repository.site}/"}) == repository

    access = await locating.connect(repository, await locating.find_token(repository, hub.environment())).access()

    assert (access.login, access.default_branch, access.clone_url) == ("bot", "main", hub.clone_url)
    assert hub.pulls() == []


async def test_a_wrong_token_a_missing_right_and_a_missing_repository_are_named(hub):
    with pytest.raises(NoAccess, match="wrong or has run out") as refusal:
        await locating.connect(hub.repository, "0123456789abcdef").access()
    assert "0123456789abcdef" not in str(refusal.value)
    for user in ("reader", "stranger"):
        with pytest.raises(NoAccess, match="may not push"):
            await hub.connect(user).access()
    with pytest.raises(NoAccess, match="no repository owner/other"):
        await locating.connect(hub.repository.model_copy(update={"name": "other"}), hub.token("bot")).access()


@pytest.mark.parametrize("asker", ["bot", "owner"])
async def test_only_those_with_write_access_may_write(hub, asker):
    logins = ["owner", "bot", "reader", "stranger", "nobody", "", "..", "../collaborators/owner", "ci[bot]"]
    assert [login for login in logins if await hub.connect(asker).may_write(login)] == ["owner", "bot"]


async def test_an_issue_is_read_with_its_conversation(hub):
    forge, number = hub.connect(), hub.open_issue("It breaks", "Run `$(this)` é", by="stranger")
    for count in range(6):
        hub.say(number, f"Note {count}")
    await forge.comment(number, "Seen <!-- marker -->")

    issue, comments = await forge.issue(number), await forge.comments(number)

    assert (issue.title, issue.body, issue.author) == ("It breaks", "Run `$(this)` é", "stranger")
    assert (issue.is_open, issue.is_pull, locating.issue_in(issue.url, hub.repository)) == (True, False, number)
    said = [*(Said("owner", f"Note {count}") for count in range(6)), Said("bot", "Seen <!-- marker -->")]
    assert [Said(comment.author, comment.body) for comment in comments] == said == hub.all_comments(number)
    hub.close_issue(number)
    assert not (await forge.issue(number)).is_open
    with pytest.raises(ForgeRefused, match="no issue 99"):
        await forge.issue(99)


@usually_only_on("github")
async def test_labelled_issues_are_the_open_ones_oldest_first(hub):
    forge, label = hub.connect(), "to do/soon & é"
    wanted = [hub.open_issue(f"Issue {count}", labels=[label]) for count in range(7)]
    hub.close_issue(wanted.pop(1))
    hub.label((await opened(hub)).number, label)
    hub.open_issue("Each half", labels=["a", "b"])
    with_comma = hub.open_issue("The whole", labels=["a,b"])

    assert [issue.number for issue in await forge.labelled(label)] == wanted
    assert [issue.number for issue in await forge.labelled("a,b")] == [with_comma]
    hub.label(with_comma)
    assert await forge.labelled("a,b") == []
    with pytest.raises(ForgeRefused, match="no label 'misspelt'"):
        await forge.labelled("misspelt")


@usually_only_on("github")
async def test_a_branch_gets_one_pull_request(hub):
    forge = hub.connect()
    assert await forge.find_pull(BRANCH) is None
    pull = await opened(hub)
    hub.push("release", {"r.txt": "r"})

    assert (pull.state, pull.head, pull.base, pull.base_tip) == ("open", hub.tip(BRANCH), "main", hub.tip("main"))
    for base in ("main", "release"):
        assert (await forge.open_pull(BRANCH, base, "Again", "")).number == pull.number
    assert [(seen.branch, seen.title, seen.body, seen.author) for seen in hub.pulls()] == [
        (BRANCH, "A title", "A body", "bot")
    ]
    assert (await forge.issue(pull.number)).is_pull
    hub.close(pull.number)
    assert (await forge.find_pull(BRANCH)).state == "closed"
    second = await forge.open_pull(BRANCH, "main", "Anew", "")
    assert (await forge.find_pull(BRANCH)).number == second.number != pull.number
    hub.merge(second.number)
    assert (await forge.find_pull(BRANCH)).state == "merged"
    with pytest.raises(ForgeRefused, match="open a pull request from unpushed into main"):
        await forge.open_pull("unpushed", "main", "A title", "")


@usually_only_on("github")
async def test_a_pull_request_follows_its_head_and_its_base(hub):
    forge, number = hub.connect(), (await opened(hub)).number

    async def conflict_is(expected):
        return (await forge.pull(number)).has_conflict is expected

    await until(lambda: conflict_is(False))
    head, tip = hub.push(BRANCH, {"b.txt": "A reviewer's"}), hub.push("main", {"a.txt": "other\n"})
    await until(lambda: conflict_is(True))
    pull = await forge.pull(number)
    assert (pull.head, pull.base_tip) == (head, tip)


async def test_checks_are_the_latest_of_each_name(hub):
    forge, commit = hub.connect(), hub.tip("main")
    assert await forge.checks(commit) == []
    for name, states in {"build": "pending failed passed", "lint": "passed pending", "test": "pending failed"}.items():
        for state in states.split():
            hub.set_check(commit, name, state, f"{name} has {state}")

    checks = await forge.checks(commit)

    assert [f"{check.name} {check.state}" for check in checks] == ["build passed", "lint pending", "test failed"]
    assert await forge.log(checks[2]) == "test has failed"


@pytest.mark.parametrize("user", ["bot", "owner"])
async def test_the_log_of_a_failed_job_is_read(hub, user):
    forge, commit = hub.connect(user), hub.fail_in_actions("work", "make test\nAssertionError: 1 != 2")

    async def failed():
        return [check for check in await forge.checks(commit) if check.state == "failed"]

    (check,) = await until(failed)
    assert check.url.startswith(f"{hub.repository.site}/owner/")
    assert "AssertionError: 1 != 2" in await forge.log(check)


@usually_only_on("github")
async def test_reviews_come_with_their_verdicts_files_and_lines(hub):
    forge, pull = hub.connect(), await opened(hub)
    hub.review(pull.number, "pending", "A draft", [("a.txt", 1, "Not sent yet")], by="reader")
    changes = hub.review(pull.number, "changes", "Not so", [("a.txt", 2, "Why two?"), ("a.txt", 3, "And three?")])
    for count in range(5):
        hub.review(pull.number, "comment", f"Remark {count}", by="stranger")
    hub.say(pull.number, "In the conversation")

    found = await forge.reviews(pull.number)

    assert [(item.kind, item.author, item.body, item.path, item.line) for item in found] == [
        ("changes", "owner", "Not so", "", None),
        ("line", "owner", "Why two?", "a.txt", 2),
        ("line", "owner", "And three?", "a.txt", 3),
        *(("comment", "stranger", f"Remark {count}", "", None) for count in range(5)),
    ]
    assert {item.commit for item in found} == {pull.head} and "+two" in found[1].hunk
    assert len({item.id for item in found + await forge.comments(pull.number)}) == 9

    await forge.comment(pull.number, "Because.", answers=found[1])
    await forge.comment(pull.number, "Mended.", answers=found[0])
    everything = await forge.comments(pull.number) + await forge.reviews(pull.number)
    assert sorted(item.body for item in everything if item.author == "bot") == ["Because.", "Mended."]

    hub.dismiss(pull.number, changes)
    hub.review(pull.number, "approval")
    verdicts = [item.kind for item in await forge.reviews(pull.number) if item.kind in ("approval", "changes")]
    assert verdicts == ["approval"]


@first_of("method", ["squash", "merge", "rebase"])
@usually_only_on("github")
async def test_only_the_given_commit_is_merged_by_a_method_that_is_allowed(hub, method):
    hub.allow_merges(method)
    forge, pull, before = hub.connect(), await opened(hub), hub.tip("main")
    head = hub.push(BRANCH, {"b.txt": "Pushed since"})

    with pytest.raises(ForgeRefused, match="refused to merge"):
        await merge(forge, pull.number, pull.head)
    assert hub.tip("main") == before
    await merge(forge, pull.number, head)
    await forge.merge(pull.number, head)

    assert (await forge.pull(pull.number)).state == "merged" and hub.tip("main") != before


@usually_only_on("github")
async def test_a_merge_that_the_rules_forbid_says_why(hub):
    hub.require_approval()
    forge, pull = hub.connect(), await opened(hub)
    with pytest.raises(ForgeRefused, match="approv"):
        await merge(forge, pull.number, pull.head)
    hub.review(pull.number, "approval")
    await merge(forge, pull.number, pull.head)
    assert [seen.state for seen in hub.pulls()] == ["merged"]


@usually_only_on("github")
async def test_a_repository_that_was_renamed_is_followed(hub):
    forge, pull = hub.connect(), await opened(hub)
    hub.rename(f"{hub.repository.name}-anew")

    await forge.comment(pull.number, "Still here")

    assert hub.all_comments(pull.number) == [Said("bot", "Still here")]
    assert (await forge.find_pull(BRANCH)).number == pull.number
    assert (await forge.access()).clone_url == hub.clone_url


async def test_a_forge_that_is_down_says_so_and_is_used_again(hub):
    forge, number = hub.connect(), hub.open_issue("A title")
    hub.down()
    for attempt in (forge.issue(number), forge.comment(number, "Lost"), locating.locate(hub.clone_url, {})):
        with pytest.raises(ForgeDown, match="Could not reach"):
            await attempt
    hub.up()
    assert await forge.comments(number) == []
