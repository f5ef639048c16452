"""From an issue to a merged pull request, with all that can happen on the way."""

from tests.support.hub import git


async def story(owning, before_each_act=lambda: None, count=len, is_killed_at_random=False):
    """`count` counts the model's requests."""
    lab, hub = owning.lab, owning.hub
    before_each_act()
    pull = await owning.opened("RUN: echo ours > a.txt; echo once >> count", until="test -s a.txt", merge=True)
    assert (pull.title, pull.branch, pull.base) == ("Add a file", f"outlast/issue-{owning.issue}", "main")
    assert f"Closes #{owning.issue}." in pull.body and "I did as asked." in pull.body and "test -s a.txt" in pull.body
    first = owning.head
    hub.set_check(first, "tests", "pending")
    await owning.rests("the checks")
    await owning.looks_again()
    assert count(lab.model.requests) == 2

    before_each_act()
    hub.set_check(first, "tests", "failed", "RUN: echo mended >> b.txt")
    second = await owning.pushes_after(first)
    assert "The check tests has failed" in owning.prompts[-1]
    await owning.rests("a review")

    before_each_act()
    theirs = hub.push(owning.branch, {"c.txt": "the reviewer's\n"})
    await owning.looks_again()
    hub.review(owning.number, "changes", "One thing.", lines=[("a.txt", 1, "RUN: cat c.txt >> d.txt")])
    (answer,) = await owning.says(1)
    third = owning.head
    assert "a.txt:1" in owning.prompts[-1] and "I did as asked." in answer and third[:12] in answer
    await owning.rests("a review")

    before_each_act()
    on_main = hub.push("main", {"a.txt": "main's\n"})
    fourth = await owning.pushes_after(third)
    hub.set_check(fourth, "tests", "passed")
    await owning.rests("a review")
    await owning.looks_again()
    assert hub.pulls()[0].state == "open"

    before_each_act()
    hub.review(owning.number, "approval", "Thanks!")
    await lab.finish(owning.job)
    (ended,) = hub.pulls()
    # A kill during the request makes Gitea drop its record of a merge. The files below show that it took place.
    is_dropped = is_killed_at_random and ended.state == "closed" and "No merge was recorded" in ended.body
    assert ended.state == "merged" or is_dropped, ended
    assert len(owning.said()) == 1
    assert count(lab.model.requests) == 8
    files = {name: owning.show("main", "show", f"{{}}:{name}") for name in ("a.txt", "b.txt", "d.txt", "count")}
    assert files == {"a.txt": "ours\nmain's\n", "b.txt": "mended\n", "d.txt": "the reviewer's\n", "count": "once\n"}
    history = git(lab.folder, "log", "--patch", "--diff-merges=first-parent", fourth)
    assert all(commit in history for commit in (first, second, theirs, third, on_main)) and "<<<<<<<" not in history
    assert lab.git("branch", "--format=%(refname:short)").split() == ["main"]
    assert len(lab.git("worktree", "list").splitlines()) == 1 and not lab.git("status", "--porcelain")
    info = await owning.job.info()
    assert (
        info.pull_request.endswith(f"/{pull.number}") and await owning.job.text() == f"{info.pull_request} was merged."
    )
    assert {"a.txt", "b.txt", "d.txt"} <= {item.file for item in (await owning.job.recap()).files}
