"""One trace for a job, whatever crashes, and no key anywhere."""

import json
import zlib

import psycopg
import pytest

from outlast.clients.demo.scripted import Raw
from outlast.store.schema import metadata
from tests.support.collector import Collector, attributes
from tests.support.lab import KEY, lab_on
from tests.support.providers.bench import Providers
from tests.support.scripts import attempts, bash, call, gated, refusal, task
from tests.support.waiting import until

CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


@pytest.fixture
def collector():
    with Collector() as receiver:
        yield receiver


def every_row(url):
    def plain(value):
        is_packed = isinstance(value, bytes) and value.startswith(b"zx")
        return str(zlib.decompress(value[1:]) if is_packed else value)

    with psycopg.connect(url) as database:
        rows = (row for name in metadata.tables for row in database.execute(f"SELECT * FROM {name}"))
        return " ".join(plain(value) for row in rows for value in row)


@pytest.mark.slow
async def test_a_delegated_job_with_a_crash_is_one_trace_and_its_key_is_nowhere(team, collector):
    (host,) = await team.add_hosts("north", variables=collector.variables | {CONTENT: "SPAN_ONLY"})
    began, go, planted = team.outside("began"), team.outside("go"), team.write(team.outside("planted"), KEY)
    team.script(go=[task("child")], child=[bash(f"env; cat {planted}; echo >{began}; {gated(go)}")])
    team.commit_all()
    ran = await team.cli("run", "go", "--repo", team.folder, "--auto", "--detach", env=collector.variables)
    job = await team.outlast.job(ran.out.strip())
    await team.appears(began)
    await until(lambda: len(collector.named("chat model")) == 2, "the spans so far")

    host.process.kill()
    await host.exited()
    go.touch()
    await host.start()
    await team.finish(job)
    await until(lambda: collector.named("invoke_agent build"), "the job's own span")

    spans = {span.span_id: span for span in collector.spans}
    assert len(spans) == len(collector.spans) and len({span.trace_id for span in collector.spans}) == 1
    edges = [(span.name, spans[span.parent_span_id].name if span.parent_span_id else None) for span in spans.values()]
    assert sorted(edges) == [
        *[("chat model", "invoke_agent build")] * 2,
        *[("chat model", "invoke_agent general")] * 2,
        ("execute_tool bash", "invoke_agent general"),
        ("invoke_agent build", "submit job"),
        ("invoke_agent general", "invoke_agent build"),
        ("submit job", None),
    ]
    (command,), (child,) = collector.named("execute_tool bash"), await team.children(job)
    assert attributes(command)["outlast.recovered"] and "[key hidden" in attributes(command)["gen_ai.tool.call.result"]
    assert attributes(collector.named("chat model")[0])["gen_ai.usage.input_tokens"] == 100
    assert f"session={child.id} trace={command.trace_id.hex()}: Picking up" in host.log()
    wanted = {"gen_ai.client.token.usage", "gen_ai.client.operation.duration"}
    wanted |= {"outlast.cost", "outlast.recoveries", "outlast.requests.waiting"}
    await until(lambda: wanted <= collector.metrics.keys(), "the metrics")

    assert team.model.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    histories = [await (await team.stack.workflow(item.id)).fetch_history() for item in (job, child)]
    places = {
        "history": str([event.SerializeToString() for history in histories for event in history.events]),
        "rows": every_row(team.stack.variables["OUTLAST_DATABASE_URL"]),
        "log": host.log(),
        "spans": str(collector.received),
    }
    assert all(job.id in text or child.id in text for text in places.values())
    assert [name for name, text in places.items() if KEY in text] == []


@pytest.mark.slow
async def test_content_is_left_out_unless_it_is_asked_for(own_stack, model, collector, tmp_path):
    own_stack.environment |= collector.variables
    async with lab_on(own_stack, model, tmp_path) as lab:
        await lab.run(bash("echo private-output"), "A private answer.", prompt="A private prompt.")
        await until(lambda: collector.named("invoke_agent build"), "the job's own span")
    assert len(collector.spans) == 4 and b"private" not in collector.received


@pytest.mark.slow
async def test_names_values_and_buckets_are_those_of_the_conventions(own_stack, model, collector, tmp_path):
    def points(name):
        return collector.metrics[name].histogram.data_points if name in collector.metrics else []

    def failed():
        return [point for point in points("gen_ai.client.operation.duration") if "error.type" in attributes(point)]

    own_stack.environment |= collector.variables
    async with lab_on(own_stack, model, tmp_path) as lab:
        await Providers(lab).run("gemini", call("read", filePath="missing"))
        await until(lambda: collector.named("invoke_agent build"), "the job's own span")
        (duration,) = await until(failed, "the duration of the call that failed")
        (of_tools,) = await until(lambda: points("gen_ai.execute_tool.duration"), "the tools' own histogram")
    assert attributes(of_tools) == attributes(duration) | {"gen_ai.agent.name": "build"}
    assert (of_tools.count, of_tools.sum, of_tools.explicit_bounds) == (1, duration.sum, duration.explicit_bounds)
    first = attributes(collector.named("chat gemini-3.8-flash")[0])
    assert first["gen_ai.provider.name"] == "gcp.gemini"
    assert [item.string_value for item in first["gen_ai.response.finish_reasons"].values] == ["tool_call"]
    assert attributes(duration)["gen_ai.tool.name"] == "read"
    assert (duration.explicit_bounds[0], duration.explicit_bounds[-1]) == (0.01, 81.92)
    assert points("gen_ai.client.token.usage")[0].explicit_bounds[-1] == 67_108_864


@pytest.mark.slow
async def test_a_model_call_that_fails_has_its_kind_and_what_was_billed(own_stack, model, collector, tmp_path):
    counted = {"choices": [{"delta": {"content": "Well"}}], "usage": {"prompt_tokens": 700, "completion_tokens": 3}}
    broken_off = Raw([f"data: {json.dumps(counted)}\n\n"], headers={"content-type": "text/event-stream"})
    own_stack.environment |= collector.variables
    async with lab_on(own_stack, model, tmp_path) as lab:
        job = await lab.run(attempts(refusal(429, "Slow down"), broken_off, "Done."))
        await until(lambda: collector.named("invoke_agent build"), "the job's own span")
        charged = (await job.info()).cost
    calls = [attributes(span) for span in collector.named("chat model")]
    assert [call.get("error.type") for call in calls] == ["rate_limit", "broken", None]
    assert [call.get("gen_ai.usage.input_tokens") for call in calls] == [None, 700, 100]
    assert sum(call.get("outlast.cost", 0) for call in calls) == pytest.approx(charged)
