"""Nothing in a transcript breaks a session for good."""

import io
import json
import random

import pytest
from PIL import Image

from tests.support.cases import first_of
from tests.support.providers import SIGNED, Rich, Thinking, format_of, images_of, refusal, tool_names, tool_results
from tests.support.providers.bench import MODELS, retry_notices
from tests.support.providers.readers import system_of, user_texts
from tests.support.scripts import attempts, bash, call

SEEING = [MODELS["anthropic"], MODELS["responses"], MODELS["gemini"], "openai/gpt-4.1"]


def picture(size, kind="PNG", *, noise=False):
    image = (
        Image.frombytes("RGB", size, random.Random(0).randbytes(size[0] * size[1] * 3))
        if noise
        else Image.new("P", size)
    )
    image.convert("RGB").save(data := io.BytesIO(), kind)
    return data.getvalue()


def read(name):
    return call("read", filePath=name)


def unless(is_wrong, message, *steps, status=400):
    """A provider with a rule of its own, which no stand-in knows."""

    def script(request):
        done = len(tool_results(request))
        return refusal(request, status, message) if is_wrong(request) else steps[done] if done < len(steps) else "Done."

    return script


@first_of("name", SEEING)
async def test_images_of_any_size_and_kind_are_made_to_fit(providers, name):
    write = providers.lab.write
    write("page.png", picture((1280, 9000)))
    write("noise.png", picture((1300, 1300), noise=True))
    write("dot.gif", picture((1, 1), "GIF"))
    write("cut.png", picture((300, 300), noise=True)[:5000])
    attached, mislabelled = write("wide.webp", picture((8100, 20), "WEBP")), write("photo.png", picture((9, 9), "JPEG"))
    steps = [read(name) for name in ("page.png", "noise.png", "dot.gif", "cut.png")]
    await providers.run(name, steps, files=[attached, mislabelled, write("empty.png")])

    last = providers.requests[-1]
    sizes = [Image.open(io.BytesIO(image.data)).size for image in images_of(last)]
    assert sizes == [(2000, 5), (9, 9), (284, 2000), (1300, 1300), (1, 1)]
    assert "scaled down from 1280 x 9000" in tool_results(last)[0] and "not a readable image" in tool_results(last)[3]
    assert "empty.png is left out" in "".join(user_texts(last))


async def test_a_refused_image_is_left_out_for_that_model_alone_and_the_model_is_told(providers):
    old, new = providers.lab.write("old.png", picture((2, 2))), providers.lab.write("new.png", picture((3, 3)))
    is_wrong = lambda request: format_of(request) == "anthropic" and len(images_of(request)) > 1  # noqa: E731
    providers.serve(unless(is_wrong, "Could not process image", read(old.name), read(new.name), bash("true")))
    job = await providers.run("anthropic")

    assert [len(images_of(request)) for request in providers.requests] == [0, 1, 2, 1, 1]
    assert "new.png is left out, because the provider refused it: Could not" in tool_results(providers.requests[-1])[1]
    assert "without the attached files" in (await retry_notices(job))[0]
    await providers.run("gemini", session=job.id)
    assert len(images_of(providers.requests[-1])) == 2


async def test_a_local_server_that_sees_no_images_answers_with_500(providers):
    attached = providers.lab.write("shot.png", picture((2, 2)))
    providers.serve(unless(images_of, "image input is not supported - hint: provide the mmproj", status=500))
    await providers.run("gateway/m", files=[attached])
    assert "shot.png is left out" in "".join(user_texts(providers.requests[-1]))


@pytest.mark.parametrize("wire", ["anthropic", "responses", "gemini"])
async def test_reasoning_that_is_no_longer_taken_is_dropped(providers, wire):
    """As after a change of key or of account."""
    job = await providers.run(wire, Rich([Thinking("Hm."), bash("true")]))
    providers.serve(unless(lambda request: SIGNED in json.dumps(request.body), "Invalid signature"))
    await providers.run(wire, session=job.id)
    assert len(providers.requests) == 4 and tool_results(providers.requests[-1]) == ["(no output)\nExit code: 0"]


async def test_a_result_that_is_refused_without_a_reason_is_withheld(providers):
    steps = bash("echo fine"), bash("echo poison | rev"), bash("echo more")
    providers.serve(unless(lambda request: "nosiop" in json.dumps(request.body), "Bad request", *steps))
    job = await providers.run("chat")
    fine, withheld, more = tool_results(providers.requests[-1])
    assert (fine[:4], more[:4]) == ("fine", "more") and "The call ran, but its result is left out" in withheld
    assert "nosiop" in (await job.export()).to_json()


@pytest.mark.parametrize("said", ["Invalid schema for function 'webfetch'", "tools.{}.custom.input_schema: invalid"])
async def test_one_refused_tool_costs_no_other(providers, said):
    def script(request):
        names = tool_names(request)
        return refusal(request, 400, said.format(names.index("webfetch"))) if "webfetch" in names else "Done."

    providers.serve(script)
    await providers.run("anthropic")
    first, second = providers.requests
    assert {*tool_names(first)} - {*tool_names(second)} == {"webfetch"} and "webfetch is not offered" in system_of(
        second
    )


@pytest.mark.parametrize("said", ["Invalid schema for function 'day_ask'", "Failed to parse the grammar"])
async def test_a_refused_schema_is_narrowed_before_its_tool_is_given_up(providers, said):
    source = "from datetime import date\nfrom outlast.plugins import Plugin\nplugin = Plugin('p')\n"
    source += "@plugin.tool()\ndef day_ask(day: date) -> str:\n    'Ask.'\n"
    providers.lab.write(providers.lab.user_home / ".config/outlast/plugins/p.py", source)
    providers.serve(unless(lambda request: '"format": "date"' in json.dumps(request.body), said, bash("true")))
    await providers.run("chat")
    assert len(providers.requests) == 3 and "day_ask" in tool_names(providers.requests[-1])


@pytest.mark.parametrize(
    ("name", "word", "said"),
    [
        ("gateway/m", "stream_options", "Unknown parameter stream_options. See the documentation."),
        ("gateway/qwen3:8b#xhigh", "reasoning_effort", "invalid reasoning value: 'xhigh'"),
        ("gateway/gemma3:12b#high", "reasoning_effort", '"gemma3:12b" does not support thinking'),
        ("responses", '"summary": "auto"', "Your organization must be verified to generate reasoning summaries."),
    ],
)
async def test_an_option_that_is_refused_is_left_out_from_then_on(providers, name, word, said):
    providers.serve(unless(lambda request: word in json.dumps(request.body), said, bash("true")))
    await providers.run(name)
    assert len(providers.requests) == 3


TOO_LARGE = "Request too large for model `x` on tokens per minute (TPM): Limit 8000, Requested 32979, please reduce"


async def test_a_cap_on_the_reply_that_is_over_a_minutes_allowance_is_left_out(providers):
    providers.serve(unless(lambda request: "max_tokens" in request.body, TOO_LARGE, bash("true"), status=413))
    await providers.run("groq/openai/gpt-oss-120b")
    assert ["max_tokens" in request.body for request in providers.requests] == [True, False, False]


async def test_a_request_that_is_over_the_allowance_without_its_cap_is_an_overflow(providers):
    providers.serve(unless(lambda _: True, TOO_LARGE, "Done.", status=413))
    info = await providers.lab.reaches(await providers.start("groq/openai/gpt-oss-120b"), "suspended")
    assert "context" in info.reason and len(providers.requests) <= 8


@pytest.mark.parametrize(
    ("name", "wrong", "status", "said"),
    [
        ("gateway/our-deployment", "chat", 400, "To use function tools, use /v1/responses."),
        ("gateway/gpt-5.6-sol#none", "responses", 404, "Not Found"),
    ],
)
async def test_a_gateway_that_wants_the_other_format_gets_it(providers, name, wrong, status, said):
    providers.serve(unless(lambda request: format_of(request) == wrong, said, bash("true"), status=status))
    await providers.run(name)
    assert [format_of(request) == wrong for request in providers.requests] == [True, False, False]


async def test_if_nothing_helps_the_job_suspends_with_the_providers_words_and_has_lost_nothing(providers):
    providers.lab.write("shot.png", picture((2, 2)))
    providers.serve(unless(tool_results, "This workspace may not use the model", read("shot.png")))
    job = await providers.start("anthropic")
    reason = (await providers.lab.reaches(job, "suspended")).reason
    assert "This workspace may not use the model" in reason and "--model" in reason and len(providers.requests) == 6

    providers.serve("Done.")
    await job.resume()
    await providers.lab.finish(job)
    assert len(images_of(providers.requests[-1])) == 1


@pytest.mark.parametrize("wire", MODELS)
async def test_an_overflow_far_past_the_window_is_mended_at_once(providers, wire):
    providers.lab.write("big", "".join(f"{number} words and more words\n" for number in range(9000)))
    job = await providers.run(
        wire, *([call("read", filePath="big", offset=n + m) for m in (1, 2)] for n in range(0, 8, 2))
    )
    providers.strict.window = 20_000
    providers.serve("Short.")
    await providers.run(wire, session=job.id)
    assert providers.strict.overflows == 1


async def test_a_passing_refusal_and_a_guess_that_did_not_help_cost_nothing(providers):
    attached = providers.lab.write("shot.png", picture((2, 2)))
    hiccup = attempts(lambda request: refusal(request, 400, "Provider returned error"), bash("echo poison | rev"))
    providers.serve(unless(lambda request: "nosiop" in json.dumps(request.body), "Bad request", hiccup))
    await providers.run("openai/gpt-4.1", files=[attached])
    assert [len(images_of(request)) for request in providers.requests] == [1, 1, 1, 1, 0, 1, 1]
