"""Ordinary spellings of a command do not slip past its rule."""

import pytest

from tests.support.desk import GLOBAL


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "X=1 git push origin",
        "git -C . push",
        "git -c a=b --no-pager push",
        "/usr/bin/git push",
        "'git' \"push\"",
        "g\\it push",
        "git   push",
        "git >log push",
        "ls && git push || true",
        "ls | git push",
        "ls\ngit push",
        "(git push) &",
        "echo $(git push)",
        'echo "`git push`"',
        "cat <(git push)",
        "X=$(git push)",
        "for b in a b; do git push; done",
        "f() { git push; }; f",
        "env X=1 git push",
        "timeout 5 git push",
        "echo a | xargs -n1 git push",
        "find . -exec git push \\;",
        "bash -lc 'git push'",
        'eval "git push"',
        "cat <<END\n$(git push)\nEND",
    ],
)
def test_a_denied_command_is_found(desk, line):
    desk.write(GLOBAL, {"permission": {"bash": {"git push *": "deny"}}})
    assert desk.action("bash", line) == "deny"


@pytest.mark.parametrize(
    "line",
    ["$GIT push", "gi\\\nt push", "cat <<END\n`git push`\nEND", "echo 'git push' | sh", "if then fi (", 'eval "$X"'],
)
def test_what_cannot_be_read_asks_if_any_rule_restricts(desk, line):
    assert desk.action("bash", line) == "allow"
    desk.write(GLOBAL, {"permission": {"bash": {"git push *": "deny"}}})
    assert desk.action("bash", line) == "ask"


@pytest.mark.parametrize(
    "line",
    ["git status", "echo git push", "git commit -m 'git push'", "cat <<'END'\n`git push`\nEND", "ls 2>&1 >/dev/null"],
)
def test_a_mention_is_not_a_command(desk, line):
    desk.write(GLOBAL, {"permission": {"bash": {"git push *": "deny"}}})
    assert desk.action("bash", line) == "allow"


@pytest.mark.parametrize("line", ["git log; make", "X=1 git log", "git log $(make)", "git log | sh"])
def test_an_allowed_command_does_not_carry_another(desk, line):
    desk.write(GLOBAL, {"permission": {"bash": {"*": "ask", "git log *": "allow"}}})
    assert (desk.action("bash", "cd src && git log -3"), desk.action("bash", line)) == ("allow", "ask")


@pytest.mark.parametrize(
    "line", ["head ~/secret", "echo x >~/new", "cat <$HOME/secret", "cd .. && ls", "cp a ../b", "cat .env", "rm -r ~/*"]
)
def test_paths_in_a_command_are_checked(desk, line):
    desk.write("~/secret")
    desk.write(".env")
    assert desk.action("bash", line) == "ask"


@pytest.mark.parametrize("agent", ["plan", "explore"])
@pytest.mark.parametrize(
    ("line", "action"),
    [
        *((line, "allow") for line in ("ls -la | wc -l", "git diff HEAD~1", "sed -n 1,5p f", "rg x 2>/dev/null")),
        *((line, "ask") for line in ("echo x >f", "sed -i s/a/b/ f", "touch f", "python -c 1", "find . -delete")),
        *((line, "ask") for line in ("git checkout .", "sort -o f f", "git diff --output=f", "PAGER=x git log")),
    ],
)
def test_an_agent_that_may_not_edit_runs_only_known_readers_unasked(desk, agent, line, action):
    assert desk.action("bash", line, agent) == action


def test_a_configured_rule_lets_such_an_agent_run_more(desk):
    desk.write(GLOBAL, {"agent": {"plan": {"permission": {"bash": {"pytest *": "allow"}}}}})
    assert [desk.action("bash", line, "plan") for line in ("pytest -q", "pytest >f")] == ["allow", "ask"]


@pytest.mark.parametrize(
    ("line", "always"),
    [("git log -3", "git log *"), ("npm run build -- x", "npm run build *"), ("python3 a.py", "python3 a.py")],
)
def test_always_is_no_wider_than_a_person_would_mean(desk, line, always):
    desk.write(GLOBAL, {"permission": {"bash": "ask"}})
    assert [check.always for check in desk.verdict("bash", line).deciding] == [always]
