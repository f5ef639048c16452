"""outlast beside the floor and OpenCode: a step that reads 4 KB, and one that runs a command among 5,000 files."""

import time

from benchmarks import floor
from benchmarks.bench import Figure, fresh_lab, gaps, median_ms, write_files_to_read
from benchmarks.peers.contenders import OpenCode, Ours

READS, COMMANDS, ROUNDS, FILES, FILES_A_FOLDER = 50, 25, 5, 5000, 25


async def measure():
    async with fresh_lab() as lab:
        async for figure in reading(lab):
            yield figure
    async for figure in running_commands():
        yield figure


async def reading(lab, *others):
    write_files_to_read(lab, READS)
    lab.commit_all()
    ours, opencode = Ours(lab), OpenCode(lab)
    await _read_seconds(ours)  # Each of the others starts cold, and a median leaves that out.
    least, seconds = [], {contender: [] for contender in (ours, opencode, *others)}
    for _ in range(ROUNDS):  # In turns, so that all meet the same drift.
        least += await floor.step_seconds(lab.stack.state.address, READS)
        for contender, samples in seconds.items():
            samples += await _read_seconds(contender)
    yield Figure("read step: the floor, two no-op activities", median_ms(least), "ms")
    for contender, samples in seconds.items():
        yield Figure(f"read step: {contender.name}", median_ms(samples), "ms")
    yield Figure("  outlast over the floor", median_ms(seconds[ours]) / median_ms(least), "times", at_most=1.8)
    yield Figure("  outlast over OpenCode", median_ms(seconds[ours]) / median_ms(seconds[opencode]), "times", 0.75)


async def running_commands():
    async with fresh_lab() as lab:
        for number in range(FILES):
            folder = number // FILES_A_FOLDER
            lab.write(f"src/{folder // 10}/{folder}/{number}.txt", f"line of file {number:04}\n" * 50)
        lab.commit_all()
        ours, opencode = Ours(lab), OpenCode(lab)
        seconds = {ours: [], opencode: []}
        for _ in range(ROUNDS):
            for contender, samples in seconds.items():
                samples += await _command_seconds(lab, contender)
        assert all(contender.has_snapshots() for contender in seconds)
    for contender, samples in seconds.items():
        yield Figure(f"shell step among {FILES:,} files: {contender.name}", median_ms(samples), "ms")
    yield Figure("  outlast over OpenCode", median_ms(seconds[ours]) / median_ms(seconds[opencode]), "times", 1)


async def _read_seconds(contender):
    seconds = await _step_seconds(contender, READS, lambda step: contender.read(f"{step}.txt"))
    assert f"file {READS - 1:04}" in contender.last_result()
    return seconds


async def _command_seconds(lab, contender):
    lab.write("f")
    seconds = await _step_seconds(contender, COMMANDS, lambda step: contender.bash(f"echo {step} >f"))
    assert lab.read("f") == f"{COMMANDS - 1}\n", contender.last_result()
    return seconds


async def _step_seconds(contender, steps, call):
    moments = []

    def line(step):
        moments.append(time.perf_counter())
        return call(step) if step < steps else "Done."

    async with contender.running(line):
        pass
    assert len(moments) == steps + 1
    return gaps(moments)
