"""Rule order, patterns and paths."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outlast.contracts.settings import Rule, Settings
from outlast.permissions.access import Search
from outlast.permissions.patterns import covers, matches, overlaps
from tests.support.desk import GLOBAL

PATTERNS = st.text("ab *?", max_size=5)


def test_rules_keep_their_order_through_merging_and_storing(desk):
    desk.write(GLOBAL, {"permission": {"bash": {"zz *": "deny", "*": "ask", "git *": "allow"}}})
    project = desk.write("opencode.json", {"permission": {"bash": {"*": "allow", "rm *": "deny", "git push *": "ask"}}})
    assert [desk.action("bash", line) for line in ("zz", "rm x", "git push", "ls")] == ["ask", "deny", "ask", "ask"]
    desk.trusts = True
    settings = desk.load().settings
    rules = Settings.model_validate_json(settings.model_dump_json()).agents["build"].rules

    assert [rule.pattern for rule in rules if rule.is_configured] == ["zz *", "*", "git *", "*", "rm *", "git push *"]
    assert [desk.action("bash", line) for line in ("zz", "rm x", "git push", "ls")] == ["allow", "deny", "ask", "allow"]
    assert desk.verdict("bash", "rm x").deciding[0].rule.origin == f"{project}:5"


def test_a_tool_whose_last_rule_denies_everything_is_not_offered(desk):
    desk.write(GLOBAL, {"permission": {"bash": "allow", "*": "deny", "read": {"*.md": "allow"}}})
    assert [desk.policy().offers(tool) for tool in ("bash", "apply_patch", "read")] == [False, False, True]


@pytest.mark.parametrize(
    ("tool", "path", "action"),
    [
        ("read", "src/a.py", "allow"),
        ("read", ".env", "ask"),
        ("read", "app/.env.local", "ask"),
        ("read", ".env.example", "allow"),
        ("read", "../sibling/f", "ask"),
        ("read", "src/../../sibling/f", "ask"),
        ("write", "~/notes.md", "ask"),
        ("edit", "opencode.json", "ask"),
        ("write", ".opencode/agent/mine.md", "ask"),
        ("write", ".git/hooks/pre-commit", "ask"),
    ],
)
def test_the_defaults(desk, tool, path, action):
    assert desk.action(tool, path) == action


def test_a_link_is_judged_and_shown_by_where_it_leads(desk):
    sibling = desk.write("../sibling/f").parent
    (desk.folder / "link").symlink_to(sibling)
    (desk.folder / "harmless").symlink_to(desk.write(".env"))
    for tool, subject in (("read", "link/f"), ("write", "link/new/deep/g"), ("bash", "cat link/f")):
        (check,) = desk.verdict(tool, subject).deciding
        assert (check.action, check.pattern.startswith(f"{sibling}/")) == ("ask", True)
    assert desk.action("read", "harmless") == "ask"


@pytest.mark.parametrize("pattern", ["docs/*", "./docs/*", "{root}/docs/*", "{alias}/docs/*", "~/../project/docs/*"])
def test_a_rule_may_name_a_path_in_any_form(desk, pattern):
    alias = desk.home / "alias"
    alias.symlink_to(desk.folder)
    desk.write(GLOBAL, {"permission": {"edit": {"*": "deny", pattern.format(root=desk.folder, alias=alias): "allow"}}})
    subjects = ("docs/a.md", f"{desk.folder}/docs/a.md", "src/a.py")
    assert [desk.action("edit", subject) for subject in subjects] == ["allow", "allow", "deny"]


def test_an_approval_for_good_lifts_an_ask_and_never_a_deny_or_a_narrower_ask(desk):
    desk.write(GLOBAL, {"permission": {"bash": {"*": "ask", "make clean": "deny", "make deploy *": "ask"}}})
    grants = [Rule(permission="bash", pattern=desk.verdict("bash", "make").deciding[0].always or "", action="allow")]
    grants.append(Rule(permission="bash", pattern="make *", action="allow"))
    lines = ("make test", "make clean", "make deploy now")
    assert [desk.action("bash", line, grants=grants) for line in lines] == ["allow", "deny", "ask"]


@given(PATTERNS, PATTERNS, st.text("ab ", max_size=5))
def test_a_pattern_that_covers_another_matches_all_that_it_does(wide, narrow, text):
    assert not (covers(wide, narrow) and matches(narrow, text)) or matches(wide, text)


@given(PATTERNS, PATTERNS, st.text("ab ", max_size=5))
def test_patterns_that_match_one_text_overlap(first, second, text):
    assert not (matches(first, text) and matches(second, text)) or overlaps(first, second)
    assert overlaps(first, text) == matches(first, text)


@pytest.mark.parametrize("tool", ["grep", "glob", "list"])
def test_a_path_rule_holds_for_a_search_and_for_its_results(desk, tool):
    desk.write(GLOBAL, {"permission": {tool: {"*.php": "deny", "vault/*": "ask", ".*": "deny", "K*": "allow"}}})
    plain, denied, asked = (desk.write(name) for name in ("src/a.py", "src/a.php", "vault/key"))
    policy, places = desk.policy(), (desk.folder, plain, denied, asked.parent)
    assert [policy.decide([Search(tool, "K=", path)]).action for path in places] == ["allow", "allow", "deny", "ask"]
    everywhere, approved = Search(tool, "K=", desk.folder), Search(tool, "K=", asked.parent)
    assert [policy.may_find(everywhere, path) for path in (plain, denied, asked)] == [True, False, False]
    assert policy.may_find(approved, asked)


def test_a_search_may_be_allowed_in_one_place_only(desk):
    desk.write(GLOBAL, {"permission": {"grep": {"*": "deny", "src/*": "allow"}}})
    searches = (Search("grep", "x", desk.write("src/a").parent), Search("grep", "src/|x", desk.folder))
    assert [desk.policy().decide([search]).action for search in searches] == ["allow", "deny"]
