"""The workspace of a job that was given a repository: built on its host, and again on another."""
