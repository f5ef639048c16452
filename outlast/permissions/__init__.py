"""Which calls an agent may make, and which rule says so."""

from outlast.permissions.policy import Policy
from outlast.permissions.verdict import Check, Verdict

__all__ = ["Check", "Policy", "Verdict"]
