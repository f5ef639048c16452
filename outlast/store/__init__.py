"""Where all content lives: one implementation, on SQLite or PostgreSQL."""

from outlast.store.ledger import Claim, Fenced
from outlast.store.store import Store
from outlast.store.transaction import Transaction

__all__ = ["Claim", "Fenced", "Store", "Transaction"]
