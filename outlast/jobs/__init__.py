"""The life of a job, as transactions on the store. Clients and activities both go through these.

A function here that raises `UsageError` has changed nothing yet.
"""
