"""The keeper itself: `python -I -S script.py`, in its folder, with the launch on standard input.

It imports only what starts in a few milliseconds. In the folder:

    lock      held for as long as the keeper answers for the command
    started   the keeper's pid. Created exclusively and synced before the command runs, so it runs at most once
    group     the command's process group and start time, written before it can do anything
    output    its standard output and error: all of it, or the head and the tail
    exit      its exit code (negative for a signal) or `timeout`. Appears whole, by rename
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` brings `enum`, which doubles the start-up time.
import errno
import fcntl
import marshal
import os
import select
import sys
import time

HEAD_BYTES = 4_000_000
TAIL_BYTES = 250_000
_DRAIN_SECONDS = 0.1
_TERM_TO_KILL_SECONDS = 2


class Output:
    """What a full disk does not take stays in memory, and the command runs on."""

    def __init__(self) -> None:
        self._file = os.open("output", os.O_WRONLY | os.O_CREAT, 0o600)
        self._total = 0
        self._unwritten = bytearray()
        self._tail = bytearray()
        self._tail_written = 0.0

    def add(self, data: bytes) -> None:
        room = max(0, HEAD_BYTES - self._total)
        self._total += len(data)
        self._unwritten += data[:room]
        self._tail += data[room:]
        del self._tail[:-TAIL_BYTES]
        try:
            self._write(with_tail=time.monotonic() > self._tail_written + 1)
        except OSError:  # `save` meets it again, if it lasts.
            return

    def save(self) -> None:
        self._write(with_tail=True)
        if self._total:
            os.fsync(self._file)

    def _write(self, *, with_tail: bool) -> None:
        while self._unwritten:
            del self._unwritten[: os.write(self._file, self._unwritten)]
        if self._tail and with_tail:
            dropped = self._total - HEAD_BYTES - len(self._tail)
            gap = f"\n[{dropped:,} bytes of output were not kept]\n".encode() if dropped else b""
            ending, written = gap + self._tail, 0
            while written < len(ending):
                written += os.pwrite(self._file, ending[written:], HEAD_BYTES + written)
            self._tail_written = time.monotonic()


def write_synced(name: str, text: str, flags: int) -> None:
    file = os.open(name, os.O_WRONLY | os.O_CREAT | flags, 0o600)
    try:
        os.write(file, text.encode())
        os.fsync(file)
    finally:
        os.close(file)


def record(output: Output, ending: str) -> None:
    """Wait for room, if need be."""
    while True:
        try:
            output.save()
            write_synced("exit.new", ending, os.O_TRUNC)
            os.rename("exit.new", "exit")
            return
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            time.sleep(0.5)


def take_charge() -> int | None:
    """The lock, if this keeper is the one to run the command."""
    lock = os.open("lock", os.O_RDONLY)
    while not os.access("started", os.F_OK):
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            write_synced("started", str(os.getpid()), os.O_EXCL)
        except (BlockingIOError, FileExistsError):  # An onlooker, a rival keeper, or an abort.
            time.sleep(0.001)
        else:
            os.fsync(os.open(".", os.O_RDONLY))
            return lock
    return None


def spawn(argv: list[str], directory: str, environment: dict[str, str], lock: int) -> tuple[int, int]:
    """The command's pid, and the pipe with its output."""
    pipe, output = os.pipe()
    gate, opener = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.close(lock)
            os.close(opener)
            os.setsid()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            if os.read(gate, 1):  # Nothing comes if the keeper dies before it has recorded the group.
                os.chdir(directory)
                os.execve(argv[0], argv, environment)
        except (OSError, ValueError) as error:
            os.write(2, f"Could not start {argv[0]}: {error}\n".encode(errors="replace"))
        finally:
            os._exit(127)
    os.close(output)
    os.write(os.open("group", os.O_WRONLY | os.O_CREAT, 0o600), f"{pid} {time.time()}".encode())
    os.write(opener, b"!")
    return pid, pipe


def signal_group(group: int, number: int) -> None:
    try:  # noqa: SIM105 - contextlib would double the start-up time.
        os.killpg(group, number)
    except OSError:
        pass


def supervise(pid: int, pipe: int, timeout: float, output: Output) -> str:
    """Copy output until the shell exits. A child that it left in the background may hold the pipe for ever."""
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker)
    watched, deadline, timed_out = [pipe, woken], time.monotonic() + timeout, False
    while not (exited := os.waitpid(pid, os.WNOHANG))[0]:
        if time.monotonic() >= deadline:
            signal_group(pid, signal.SIGKILL if timed_out else signal.SIGTERM)
            deadline, timed_out = time.monotonic() + _TERM_TO_KILL_SECONDS, True
        for ready in select.select(watched, [], [], min(3600, max(0, deadline - time.monotonic())))[0]:
            data = os.read(ready, 65536)
            if not data:
                watched.remove(ready)
            elif ready == pipe:
                output.add(data)
    if timed_out:
        signal_group(pid, signal.SIGKILL)
    drain(pipe, output)
    return "timeout" if timed_out else str(os.waitstatus_to_exitcode(exited[1]))


def drain(pipe: int, output: Output) -> None:
    until = time.monotonic() + _DRAIN_SECONDS
    while select.select([pipe], [], [], max(0, until - time.monotonic()))[0] and (data := os.read(pipe, 65536)):
        output.add(data)
        if time.monotonic() > until:
            return


def main() -> None:
    argv, directory, environment, timeout = marshal.load(sys.stdin.buffer)
    in_charge, tell = os.pipe()
    if os.fork():
        # The launcher waits for this process, and then finds the folder's state settled.
        os.close(tell)
        os.read(in_charge, 1)
        os._exit(0)
    os.setsid()
    lock = take_charge()
    os.close(tell)
    if lock is None:
        return
    output = Output()
    pid, pipe = spawn(argv, directory, environment, lock)
    record(output, supervise(pid, pipe, timeout, output))
    os.close(lock)
    while os.read(pipe, 65536):  # So that background children do not die of a broken pipe.
        pass


if __name__ == "__main__":
    main()
