"""The tools behind `outlast learn`."""

from outlast.activities.tools.learning.evidence import PastSessions
from outlast.activities.tools.learning.proposal import ProposeSkill

__all__ = ["PastSessions", "ProposeSkill"]
