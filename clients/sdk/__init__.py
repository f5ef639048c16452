"""outlast from Python. The names in `__all__` are the public interface; see docs/sdk.md."""

from outlast.base.errors import ConfigError, OutlastError, UsageError
from outlast.clients.sdk.client import Outlast
from outlast.clients.sdk.job import Job
from outlast.clients.sdk.schedules import Schedules
from outlast.contracts.playbook import Rehearsal
from outlast.contracts.settings import Budget
from outlast.contracts.transcript import Message
from outlast.services.schedule_views import RunInfo, ScheduleInfo
from outlast.services.stats import Stats
from outlast.services.views import (
    Delta,
    Export,
    PartUpdate,
    PendingRequest,
    Recap,
    Restored,
    Retraction,
    SessionInfo,
    StackStatus,
    Update,
)
from outlast.workspaces.snapshots import FileDiff

__all__ = [
    "Budget",
    "ConfigError",
    "Delta",
    "Export",
    "FileDiff",
    "Job",
    "Message",
    "Outlast",
    "OutlastError",
    "PartUpdate",
    "PendingRequest",
    "Recap",
    "Rehearsal",
    "Restored",
    "Retraction",
    "RunInfo",
    "ScheduleInfo",
    "Schedules",
    "SessionInfo",
    "StackStatus",
    "Stats",
    "Update",
    "UsageError",
]
