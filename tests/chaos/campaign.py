"""Runs stories undisturbed, and then again and again under faults, as a person would who retries what fails."""

import asyncio
import itertools
import json
import random

from outlast.contracts.session import TASK_QUEUE, WORKFLOW
from outlast.workers import temporal
from tests.chaos import checker
from tests.chaos.patience import STUCK_SECONDS, patiently, post
from tests.chaos.stories import REFUSED, RULES, Prompter, Story
from tests.support.http import client_for


class Campaign:
    def __init__(self, lab, seed, stories):
        self.jobs, self.violations = 0, []
        self._lab, self._seed, self._names = lab, seed, itertools.count()
        self._stories = [Story(f"{seed} {number}") for number in range(stories)]
        self._prompter = lab.model.script = Prompter()
        lab.configure(**RULES)
        lab.stack.points_reached()

    def progress(self):
        return len(self._lab.model.requests)

    async def run(self, disturbance, at_once, beside=None, losses=lambda: 0):
        """`disturbance` is awaited once the undisturbed runs are over. Jobs are started until it ends.

        `beside(disturbing)` runs other stories meanwhile. `losses` counts the losses of the whole machine so far.
        """
        async with client_for(self._lab) as self._http:
            self._temporal = await temporal.connect(self._lab.stack.state.address)
            undisturbed = {story: await self._job(story) for story in self._stories}
            self.violations += [found for seen in undisturbed.values() for found in checker.judge(seen, seen)]
            disturbing, turns = asyncio.create_task(disturbance()), itertools.cycle(self._stories)

            async def one_after_another():
                while not disturbing.done():
                    before = losses()
                    if seen := await self._job(story := next(turns)):
                        self.violations += checker.judge(seen, undisturbed[story], lost_machine=losses() > before)
                    self.jobs += 1

            others = [beside(disturbing)] if beside else []
            await asyncio.gather(disturbing, *others, *(one_after_another() for _ in range(at_once)))
        self.violations += checker.left_behind(self._lab.folder, self._lab.stack.home / "calls")

    async def _job(self, story):
        name = f"job{next(self._names)}"
        self._prompter.stories[name], chance = story, random.Random(f"{self._seed} {name}")
        for file, text in story.files().items():
            self._lab.write(f"{name}/{file}", text)
        body = {"prompt": f"{name} lead", "directory": str(self._lab.folder / name), "id": name}
        session_id = (await self._post("/outlast/job", body)).json()["id"]
        speaking = asyncio.create_task(self._speak(session_id, chance))
        try:
            await asyncio.wait_for(self._see_through(session_id, speaking), STUCK_SECONDS)
        except (TimeoutError, AssertionError) as error:
            self.violations.append((checker.STUCK, (name, session_id, str(error))))
            return None
        finally:
            speaking.cancel()
        exported = await patiently(lambda: transcripts(self._lab.outlast, session_id))
        files = checker.files_in(self._lab.folder / name)
        return checker.Evidence(files, self._prompter.log.pop(name), exported, speaking.result())

    async def _speak(self, session_id, chance):
        """Order holds within one channel, so a job keeps to one. Some steers are sent twice."""
        send, steers = chance.choice([self._over_http, self._by_signal]), [f"steer {number}" for number in range(3)]
        for text in steers:
            await asyncio.sleep(chance.uniform(0, 0.7))
            for _ in range(chance.choice([1, 1, 2])):
                await send(session_id, {"id": text, "text": text})
            if chance.random() < 0.15:
                await self._post(f"/session/{session_id}/suspend", None, unless="already ended")
                await asyncio.sleep(chance.uniform(0, 0.5))
                await self._post(f"/session/{session_id}/resume", None)
        return steers

    async def _see_through(self, session_id, speaking):
        job = await patiently(lambda: self._lab.outlast.job(session_id))
        while True:
            has_spoken = speaking.done() and not await patiently(lambda: self._is_running(session_id))
            if speaking.done():
                speaking.result()  # What it raises is a violation too.
            info = await patiently(job.info)
            assert info.state not in ("failed", "aborted") and "outlast itself" not in info.reason, info.reason
            if has_spoken and info.state == "done":
                return
            for request in await patiently(job.pending):
                reply = "reject" if REFUSED in request.title else "once"
                await self._post(f"/permission/{request.id}/reply", {"reply": reply})
            await asyncio.sleep(0.2)

    async def _is_running(self, session_id):
        described = await self._temporal.get_workflow_handle(session_id).describe(rpc_timeout=temporal.RPC_TIMEOUT)
        return described.close_time is None

    async def _over_http(self, session_id, steer):
        await self._post(f"/session/{session_id}/steer", steer)

    async def _by_signal(self, session_id, steer):
        signal = {"start_signal": "steer", "start_signal_args": [steer], "rpc_timeout": temporal.RPC_TIMEOUT}
        await patiently(lambda: self._temporal.start_workflow(WORKFLOW, id=session_id, task_queue=TASK_QUEUE, **signal))

    async def _post(self, path, body, unless=None):
        response = await post(self._http, path, body)
        assert response.is_success or (unless and unless in response.text), (path, response.text)
        return response


async def transcripts(outlast, session_id):
    """By role."""
    jobs = [await outlast.job(info.id) for info in await outlast.live.tree(session_id)]
    exports = [json.loads((await job.export()).to_json())["messages"] for job in jobs]
    return {messages[0]["parts"][0]["text"].split()[1]: messages for messages in exports}
