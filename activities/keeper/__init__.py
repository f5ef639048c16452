"""A shell command belongs to a keeper: a small detached process that outlives any worker."""

from outlast.activities.keeper.folder import Ending, Keeper, Launch

__all__ = ["Ending", "Keeper", "Launch"]
