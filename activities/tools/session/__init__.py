"""Tools that act on the session itself. Their effect and their result are one transaction."""

from outlast.activities.tools.session.question import AskPerson
from outlast.activities.tools.session.recall import Recall
from outlast.activities.tools.session.task import Task
from outlast.activities.tools.session.todos import TodoWrite

__all__ = ["AskPerson", "Recall", "Task", "TodoWrite"]
