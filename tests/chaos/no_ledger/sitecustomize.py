"""On PYTHONPATH, this gives the stack's workers a ledger that tells an attempt nothing of those before it."""

import secrets
import sys

if "outlast.workers.stack.supervisor" in sys.orig_argv:
    from outlast.activities.calls import context, opening
    from outlast.activities.model import failures

    context.LedgerJournal.recall = lambda journal, shape: None
    opening.folder_name = lambda tx, key: secrets.token_hex()
    failures.record_crash = lambda tx, step: step
