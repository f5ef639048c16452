"""What a client can read of a store, as JSON."""


async def of(outlast):
    return {info.id: await _of_job(await outlast.job(info.id)) for info in await outlast.sessions()}


async def _of_job(job):
    return {
        "export": _plain(await job.export()),
        "pending": list(map(_plain, await job.pending())),
        "diff": list(map(_plain, await job.diff())),
    }


def _plain(view):
    return view.model_dump(mode="json", exclude_none=True)


def within(found, expected):
    """`found`, less the fields that `expected` does not have."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {name: within(value, expected[name]) for name, value in found.items() if name in expected}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(within, found, expected))
    return found
