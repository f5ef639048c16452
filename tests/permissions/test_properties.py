"""What holds for any list of rules."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from outlast.contracts.settings import Rule
from outlast.contracts.workspace import Workspace
from outlast.permissions import Policy
from outlast.permissions.access import ShellCommand

HERE = Path(__file__).parent
BY_STRICTNESS = ["allow", "ask", "deny"]
COMMANDS = st.sampled_from(["make", "make test", "make test all", "npm test", "npm run"])
PATTERNS = COMMANDS | st.sampled_from(["*", "make *", "npm *", "* test", "ma?e"])
ACTIONS = st.sampled_from(BY_STRICTNESS)
RULES = st.lists(
    st.builds(Rule, permission=st.sampled_from(["bash", "*"]), pattern=PATTERNS, action=ACTIONS, layer=st.just(1)),
    max_size=5,
)
GRANTS = st.lists(st.builds(Rule, permission=st.just("bash"), pattern=PATTERNS, action=st.just("allow")), max_size=3)
JOINTS = st.sampled_from(["{}; {}", "{} && {}", "{} || {}", "{} | {}", "{}\n{}", "({}) & {}", "if {}; then {}; fi"])


def strictness(rules, line, **options):
    rules = [Rule(permission="*", action="allow"), *rules]
    policy = Policy(rules, Workspace(directory=HERE, root=HERE, user_home=HERE), **options)
    return BY_STRICTNESS.index(policy.decide([ShellCommand(line, HERE)]).action)


@given(RULES, COMMANDS, ACTIONS)
def test_the_last_rule_that_matches_decides(rules, command, action):
    last = Rule(permission="bash", pattern=command, action=action, layer=1)
    unrelated = Rule(permission="bash", pattern="cargo *", action="allow", layer=1)
    assert BY_STRICTNESS[strictness([*rules, last, unrelated], command)] == action


@given(RULES, COMMANDS, COMMANDS, JOINTS)
def test_a_line_is_treated_at_least_as_strictly_as_each_command_in_it(rules, first, second, joint):
    assert strictness(rules, joint.format(first, second)) >= max(strictness(rules, first), strictness(rules, second))


@given(RULES, COMMANDS, GRANTS)
def test_an_approval_for_good_changes_only_what_would_ask(rules, command, grants):
    before, after = strictness(rules, command), strictness(rules, command, grants=grants)
    assert after == before or (before, after) == (1, 0)


@given(RULES, COMMANDS)
def test_plan_mode_allows_nothing_more(rules, command):
    assert strictness(rules, command, plan_mode=True) >= strictness(rules, command)
