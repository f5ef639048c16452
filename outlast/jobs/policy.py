"""The rules that bind a session."""

from collections.abc import Sequence

from outlast.home import Home
from outlast.jobs.scope import Scope
from outlast.permissions import Policy
from outlast.settings import Rule


def policy_of(scope: Scope, home: Home | None = None, grants: Sequence[Rule] = ()) -> Policy:
    # A worktree lies in the home, and from there the rest of the home is an outside directory.
    state = [home.path] if home and not scope.session.workspace.root.is_relative_to(home.path) else []
    return Policy(
        scope.agent.rules,
        scope.session.workspace,
        grants=grants,
        plan_mode=scope.plan_mode,
        subagent=scope.session.parent_id is not None,
        readable=[home.calls] if home else [],
        protected=[*scope.settings.config_paths, *state],
    )
