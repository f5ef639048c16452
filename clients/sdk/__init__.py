"""outlast from Python. The names in `__all__` are the public interface; see docs/sdk.md."""

from outlast.clients.sdk.client import Outlast
from outlast.clients.sdk.job import Job
from outlast.clients.sdk.stats import Stats
from outlast.clients.sdk.views import (
    Delta,
    Export,
    PartUpdate,
    PendingRequest,
    Restored,
    Retraction,
    SessionInfo,
    StackStatus,
    Update,
)
from outlast.errors import ConfigError, OutlastError, UsageError
from outlast.settings import Budget
from outlast.snapshots import FileDiff
from outlast.transcript import Message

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
    "Restored",
    "Retraction",
    "SessionInfo",
    "StackStatus",
    "Stats",
    "Update",
    "UsageError",
]
