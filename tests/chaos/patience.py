"""A person who tries again when the store, Temporal or the HTTP server is having its fault."""

import inspect
import uuid

import httpx
from temporalio.service import RPCError

from outlast.clients.sdk import Job, OutlastError
from outlast.clients.sdk.schedules import Schedules
from outlast.store.errors import StoreUnavailable
from tests.support.waiting import until

STUCK_SECONDS = 900


async def patiently(ask, errors=(httpx.HTTPError, RPCError, OutlastError)):
    last = []

    async def answered():
        try:
            return [await ask()]
        except errors as error:
            last[:] = [error]

    return (await until(answered, last, timeout=STUCK_SECONDS))[0]


async def post(http, path, body=None, method="POST"):
    async def once():
        response = await http.request(method, path, json=body)
        assert response.status_code != 500, response.text
        if response.status_code == 409:  # The store cannot be used just now.
            raise OutlastError(response.text)
        return response

    return await patiently(once)


class Patient:
    """The SDK, or a thing that it returned. A job is started under one id, however often that is tried."""

    def __init__(self, inner):
        self._inner = inner

    def __getattr__(self, name):
        found = getattr(self._inner, name)
        if not inspect.iscoroutinefunction(found):
            return Patient(found) if isinstance(found, Schedules) else found

        async def call(*arguments, **options):
            options |= {"id": uuid.uuid4().hex} if name in ("run", "map", "play", "issue") else {}
            result = await patiently(lambda: found(*arguments, **options), (RPCError, StoreUnavailable))
            return Patient(result) if isinstance(result, Job) else result

        return call
