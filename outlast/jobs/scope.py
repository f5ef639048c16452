"""Everything that governs a session at one moment."""

from dataclasses import dataclass
from typing import Self

from outlast.errors import ConfigError
from outlast.extensions import Inventory
from outlast.settings import Agent, Settings
from outlast.store import Transaction
from outlast.store.records import Job, Session


@dataclass(frozen=True)
class Scope:
    lineage: list[Session]
    """The session first, the root last."""
    job: Job
    settings: Settings
    inventory: Inventory

    @classmethod
    def of(cls, tx: Transaction, session_id: str) -> Self:
        lineage = tx.sessions.lineage(session_id)
        job = lineage[-1].job
        assert job is not None
        inventory = tx.blobs.load(job.inventory_id, Inventory) if job.inventory_id else Inventory()
        return cls(lineage, job, tx.blobs.load(job.settings_id, Settings), inventory)

    @property
    def session(self) -> Session:
        return self.lineage[0]

    @property
    def root(self) -> Session:
        return self.lineage[-1]

    @property
    def agent(self) -> Agent:
        return agent_named(self.session.agent, self.settings)

    @property
    def plan_mode(self) -> bool:
        agents = (self.settings.agents.get(session.agent) for session in self.lineage)
        return any(agent and agent.plan_mode for agent in agents)

    @property
    def held(self) -> bool:
        return any(session.hold for session in self.lineage)


def agent_named(name: str, settings: Settings) -> Agent:
    if name not in settings.agents:
        known = ", ".join(agent.name for agent in settings.agents.values() if not agent.hidden)
        raise ConfigError(f"There is no agent named {name!r}. The agents are: {known}.")
    return settings.agents[name]
