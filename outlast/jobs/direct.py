"""How others tell that a `--direct` job's process still lives: it holds a lock."""

from filelock import FileLock, Timeout

from outlast.base.home import Home


def lock(home: Home, root_id: str) -> FileLock:
    return FileLock(home.folder("direct") / root_id, timeout=0, thread_local=False)


def is_attended(home: Home, root_id: str) -> bool:
    try:
        with lock(home, root_id):
            return False
    except Timeout:
        return True
