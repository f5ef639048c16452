"""All the rules that bind one session."""

from collections.abc import Sequence
from pathlib import Path

from outlast.permissions.access import Access, FileChange, FileRead, Foreign, Search, ShellCommand, Use
from outlast.permissions.files import FileRules
from outlast.permissions.patterns import is_catch_all, literal
from outlast.permissions.rulebook import Rulebook
from outlast.permissions.shell import check_line
from outlast.permissions.verdict import Check, Verdict
from outlast.settings import Rule
from outlast.workspace import Workspace

# Tools that go by the rules of others.
_PERMISSIONS_OF = {
    "apply_patch": ("edit", "write"),
    "process": ("bash",),
    "diff": ("read",),
    "recall": ("read", "bash"),
}


class Policy:
    def __init__(
        self,
        rules: Sequence[Rule],
        workspace: Workspace,
        *,
        grants: Sequence[Rule] = (),
        plan_mode: bool = False,
        subagent: bool = False,
        readable: Sequence[Path] = (),
        protected: Sequence[Path] = (),
    ) -> None:
        self.book = Rulebook(rules, grants, subagent)
        self._files = FileRules(self.book, workspace, plan_mode, readable, protected)

    def decide(self, accesses: Sequence[Access]) -> Verdict:
        return Verdict(tuple(dict.fromkeys(check for access in accesses for check in self._check(access))))

    def offers(self, tool: str) -> bool:
        """False if no call of the tool could be allowed. The model is then not shown it."""
        rules = (rule for name in _PERMISSIONS_OF.get(tool, (tool,)) for rule in self.book.in_force(name))
        return any(rule.action != "deny" for rule in rules)

    def may_read(self, path: Path) -> bool:
        """For a search that has been allowed: false for a file that a rule singles out."""
        check = self._files.named("read", path, always=None)
        return check.action == "allow" or not check.rule or check.rule is self.book.in_force("read")[0]

    def _check(self, access: Access) -> list[Check]:
        match access:
            case FileRead(path):
                return self._files.read(path)
            case FileChange():
                return self._files.change(access)
            case Search(tool, pattern, path):
                return [*self._files.outside(path), self.book.check(tool, pattern, always="*")]
            case ShellCommand():
                return check_line(access, self._files)
            case Foreign(tool):
                return self._foreign(tool)
            case Use(permission, pattern):
                return [self.book.check(permission, pattern, always=pattern if pattern == "*" else literal(pattern))]

    def _foreign(self, tool: str) -> list[Check]:
        """It might edit, so an agent that may not needs a rule that names it, or a person's word."""
        check = self.book.check(tool, "*", always="*")
        named = check.rule is not None and not is_catch_all(check.rule.permission)
        if named or not (self._files.plan_mode or self.book.in_force("edit")[0].action == "deny"):
            return [check]
        return [check, Check(tool, "*", "ask", f"This agent may not edit, and {tool} does not say that it only reads.")]
