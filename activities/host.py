"""What activities have at hand in the process that runs them."""

from dataclasses import dataclass, field

from outlast.activities.model.context.history import Histories
from outlast.home import Home
from outlast.store import Store


@dataclass(frozen=True)
class Host:
    home: Home
    store: Store
    histories: Histories = field(default_factory=Histories)
