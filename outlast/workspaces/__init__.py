"""The folders that jobs work in: git, worktrees, snapshots and the sandbox."""
