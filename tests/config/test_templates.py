"""A command's template: what is filled in, what runs, and what is left alone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outlast.activities import commands
from outlast.base.errors import UsageError
from outlast.base.home import Home
from outlast.config import templates
from tests.support.desk import GLOBAL


def filled(template, arguments=""):
    return templates.fill(template, arguments, arguments.split(), lambda line: f"<{line}>")


@pytest.mark.parametrize(
    "prose",
    [
        "Avoid `dbg!` touch x `todo!` in code.",
        "Use `!` to negate, and `?` to ask.",
        "Careful!`rm` is final.",
        "Write ``!`date` `` to run one.",
        "A span `that goes\non !` and `on`.",
        "\\!`date`",
        "```sh\n!`date`\necho $1 $2\n```\n",
        "~~~\n```\n!`date`\n~~~\n",
        "````md\n```\n!`date`\n```\n````\n",
        "- ```\n  !`date`\n  ```\n",
        "> ```\n> !`date`\n> ```\n",
        "```\nnever closed !`date`",
        "Stay under $200, $20, $5, $1.50, $1,000 or $1k.",
        "Use `awk '{print $1}'`, and $ARGUMENTS_FILE, \\$1 or $$1.",
    ],
)
def test_prose_arrives_as_it_was_written(prose):
    assert templates.shell_lines(prose) == []
    assert filled(prose, "a b") == f"{prose}\n\na b"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("$1, then $2.", "a, then b c."),
        ("$1 for under $5 or $20", "a b c for under $5 or $20"),
        ("$1 $2 $3 [$4]", "a b c []"),
        ("See `src/$1_test.py` and `echo '$2'`", "See `src/a_test.py` and `echo 'b c'`"),
        ("```\ngh pr view $ARGUMENTS\n```", "```\ngh pr view a b c\n```"),
        ("!`echo $1` and $2", "<echo $1> and b c"),
        ("!`awk '{print $1}' f`", "<awk '{print $1}' f>\n\na b c"),
        ("`x!` (!`one`)\n```\n```\n- Now: !`two` $ARGUMENTS", "`x!` (<one>)\n```\n```\n- Now: <two> a b c"),
        ("A stray ` here.\n\n!`one` $ARGUMENTS", "A stray ` here.\n\n<one> a b c"),
    ],
)
def test_what_is_syntax_is_filled_in(template, expected):
    assert filled(template, "a b c") == expected


@settings(derandomize=True, max_examples=200)
@given(*[st.lists(st.sampled_from(["!", "`", "```", "\n", " ", "x", "$1", "$ARGUMENTS", "!`y`"])).map("".join)] * 2)
def test_whatever_the_arguments_only_the_lines_that_were_shown_run(template, arguments):
    ran = []
    templates.fill(template, arguments, arguments.split(), lambda line: ran.append(line) or "!`z` $1")
    assert ran == templates.shell_lines(template)


async def expanded(desk, template, arguments="", **own):
    desk.write(GLOBAL, {"command": {"c": {"template": template}}} | own)
    loaded = desk.load(PATH="/usr/bin:/bin", ANTHROPIC_API_KEY="sk-planted-0123456789")
    return await commands.expand("c", arguments, loaded, desk.workspace, Home.open(desk.home / "outlast"))


async def test_a_line_has_the_shell_and_the_environment_of_the_bash_tool(desk):
    found = await expanded(desk, "!`[[ -d .git ]] && echo $GIT_PAGER ${#ANTHROPIC_API_KEY}` {env:ANTHROPIC_API_KEY}")
    assert found.text == "cat 0 [key hidden by outlast]"
    with pytest.raises(UsageError, match="'no-such-shell' is not on PATH"):
        await expanded(desk, "!`true`", shell="no-such-shell")


async def test_only_the_person_can_attach_a_guarded_file(desk):
    plain, _, handed = (desk.write(name, "text") for name in ("plain", "vault/a", "vault/b"))
    rules = {"read": {"vault/*": "deny"}}
    found = await expanded(desk, "@plain @vault/a $ARGUMENTS", "@vault/b", permission=rules)
    assert found.files == (plain, handed)


def test_a_line_in_a_fence_gets_a_warning(desk):
    desk.write(".opencode/commands/c.md", "```\n!`git diff`\n```")
    loaded = desk.load()
    assert not loaded.untrusted and "!`git diff` is in a code fence" in loaded.warnings[0]
