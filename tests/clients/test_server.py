"""The HTTP server."""

import asyncio
import subprocess
import threading

import httpx
import pytest

from outlast.clients.demo.scripted import Raw, chunk
from tests.support.http import client_for, events
from tests.support.lab import KEY
from tests.support.scripts import bash, call, gated
from tests.support.stack import OUTLAST


@pytest.fixture
async def http(lab):
    async with client_for(lab) as client:
        yield client


async def post(http, path, **body):
    return (await http.post(path, json=body)).raise_for_status().json()


def said(text, **more):
    return {"parts": [{"type": "text", "text": text}], **more}


class Mirror:
    """A transcript built from events alone."""

    def __init__(self, session_id):
        self.session_id, self.parts, self.ids, self.is_idle = session_id, {}, [], False

    async def follow(self, stream, until):
        async for name, event in stream:
            kind, properties = event["type"], event["properties"]
            if properties.get("sessionID") == self.session_id:
                self.ids.append(name)
                if kind == "message.part.updated":
                    self.parts[properties["part"]["id"]] = properties["part"]
                elif kind == "message.part.delta":
                    self.parts[properties["partID"]]["text"] += properties["delta"]
                self.is_idle = kind == "session.idle"
            if until(self):
                return

    def says(self, words):
        return any(part.get("text") == words for part in self.parts.values())


@pytest.mark.slow
async def test_a_client_that_reconnects_after_the_server_is_killed_misses_and_repeats_nothing(lab, http):
    gates = [threading.Event() for _ in range(2)]

    def slowly():
        for words, gate in zip(("one ", "two "), gates, strict=True):
            yield chunk({"content": words})
            gate.wait(200)
        yield chunk({"content": "three"}) + chunk({}, "stop") + "data: [DONE]\n\n"

    lab.script(bash("echo x >>f"), Raw(slowly()))
    session_id = (await post(http, "/session"))["id"]
    steady, dropped = Mirror(session_id), Mirror(session_id)
    environment = lab.environment | {"OUTLAST_SERVER_PASSWORD": "비밀"}
    with subprocess.Popen([*OUTLAST, "serve"], env=environment, stdout=subprocess.PIPE, text=True) as alone:
        try:
            url = (await asyncio.to_thread(alone.stdout.readline)).strip()
            other = httpx.AsyncClient(base_url=url, auth=("outlast", "비밀"), timeout=90, trust_env=False)
            async with other, events(other) as never_dropped:
                async with events(http) as stream:
                    await http.post(f"/session/{session_id}/prompt_async", json=said("go"))
                    await dropped.follow(stream, lambda mirror: mirror.says("one "))
                    await lab.stack.kill("server")
                gates[0].set()
                async with client_for(lab) as afresh, events(afresh, dropped.ids[-1]) as stream:
                    await dropped.follow(stream, lambda mirror: mirror.says("one two "))
                    gates[1].set()
                    await dropped.follow(stream, lambda mirror: mirror.is_idle)
                await steady.follow(never_dropped, lambda mirror: mirror.is_idle)
        finally:
            alone.kill()

    messages = (await http.get(f"/session/{session_id}/message")).json()
    stored = {part["id"]: part for message in messages for part in message["parts"]}
    assert dropped.parts == steady.parts == stored and dropped.says("one two three")
    assert dropped.ids == sorted(set(dropped.ids), key=lambda name: tuple(map(int, name.split("."))))
    assert (lab.read("f"), len(lab.model.requests)) == ("x\n", 2)


@pytest.mark.slow
async def test_a_reader_that_reads_nothing_holds_up_nobody(lab, http):
    lab.script(*[call("write", filePath="f", content=str(number) * 1_000_000) for number in range(6)])
    session_id = (await post(http, "/session"))["id"]
    async with events(http):
        answer = await post(http, f"/session/{session_id}/message", **said("go"))
    assert answer["parts"][1]["text"] == "Done."


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"auth": None}, 401),
        ({"auth": ("opencode", "wrong")}, 401),
        ({"auth": None, "headers": {"authorization": "Basic ***"}}, 401),
        ({"headers": {"origin": "http://evil.example"}}, 403),
        ({"headers": {"origin": "http://127.0.0.1:1"}}, 403),
        ({"headers": {"origin": "null"}}, 403),
        ({"headers": {"host": "rebound.example"}}, 403),
        ({"content": b"x" * 20_000_001}, 413),
        ({"json": {"title": 5}}, 400),
    ],
    ids=range(9),
)
async def test_a_request_is_refused_with_its_reason_and_changes_nothing(lab, http, options, status):
    before = len(await lab.outlast.sessions())
    response = await http.post("/session", **options)
    assert response.status_code == status and response.json()["data"]["message"]
    assert len(await lab.outlast.sessions()) == before


async def test_every_documented_route_wants_the_password(http):
    routes = (await http.get("/doc")).json()["paths"]
    for path, methods in routes.items():
        for method in methods:
            assert (await http.request(method, path, auth=None)).status_code == 401
    assert len(routes) > 30 and (await http.get("/app/%2e%2e/__init__.py", auth=None)).status_code == 404


async def test_files_outside_the_project_and_secrets_are_not_served(lab, http):
    lab.write("src/a.py", f"key = '{KEY}'")
    lab.write(".env", "TOKEN=x")
    (lab.folder / "link").symlink_to(lab.write("../outside", "private"))
    assert (await http.get("/file/content?path=src/a.py")).json()["content"] == "key = '[key hidden by outlast]'"
    assert (await http.get("/find/file?query=A.P")).json() == ["src/a.py"]
    for path in ("../outside", "link", "/etc/hostname", "~/.config/opencode/opencode.json", ".env", "a\0b"):
        assert (await http.get("/file/content", params={"path": path})).status_code == 400
    assert (await http.get("/file?path=..")).status_code == 400
    assert (
        await http.get("/file/content", params={"directory": str(lab.stack.home), "path": "server-password"})
    ).status_code == 400
    session_id = (await post(http, "/session"))["id"]
    attached = said("go")["parts"] + [{"type": "file", "url": (lab.folder / "link").as_uri()}]
    assert (await http.post(f"/session/{session_id}/message", json={"parts": attached})).status_code == 400
    for path in ("/config", "/config/providers", "/provider", "/agent", "/path", "/outlast/overview"):
        text = (await http.get(path)).raise_for_status().text
        assert KEY not in text and lab.outlast.status().server.password not in text


async def test_todos_diffs_revert_fork_commands_and_paging(lab, http):
    lab.configure(command={"more": {"template": "More of $1."}})
    lab.script(
        [
            call("todowrite", todos=[{"content": "x", "status": "completed"}]),
            call("write", filePath="f", content="1\n"),
        ],
        "One.",
        "Two.",
    )
    path = f"/session/{(await post(http, '/session'))['id']}"
    for _ in range(2):
        await post(http, f"{path}/message", **said("go", messageID="msg_once"))
    await post(http, f"{path}/command", command="more", arguments="it")
    messages = (await http.get(f"{path}/message")).json()
    assert [message["parts"][0].get("text") for message in messages] == ["go", None, None, "More of it.", None]
    page = await http.get(f"{path}/message", params={"limit": 2, "before": messages[3]["info"]["id"]})
    assert (page.json(), page.headers["x-next-cursor"]) == (messages[1:3], messages[1]["info"]["id"])
    assert (await http.get(f"{path}/todo")).json()[0]["content"] == "x"
    assert (await http.get(f"{path}/diff")).json()[0]["additions"] == 1

    first = messages[0]["info"]["id"]
    assert (await post(http, f"{path}/revert", messageID=first))["revert"] == {"messageID": first} and not lab.read("f")
    assert "revert" not in await post(http, f"{path}/unrevert") and lab.read("f") == "1\n"
    assert (await post(http, f"{path}/fork", messageID=messages[3]["info"]["id"]))["steps"] == 2
    assert (await http.patch(path, json={"title": "Named"})).json()["title"] == "Named"
    assert [(await http.delete(path)).status_code for _ in range(2)] == [200, 404]


async def test_our_own_routes_start_steer_suspend_and_raise_a_budget(lab, http):
    lab.script(bash(f"echo >began; {gated()}"), call("question", questions=[{"question": "Which?"}]))
    job = await lab.outlast.job((await post(http, "/outlast/job", prompt="go", budget={"steps": 2}))["id"])
    await lab.appears("began")
    await post(http, f"/session/{job.id}/steer", text="also")
    await post(http, f"/session/{job.id}/suspend")
    lab.write("go")
    await lab.reaches(job, "suspended")
    await post(http, f"/session/{job.id}/resume", budget={"steps": 9})
    await lab.request(job)
    (question,) = (await http.get("/question")).json()
    await post(http, f"/question/{question['id']}/reply", answers=[["Red", "Blue"]])
    await lab.finish(job)
    assert lab.told[1].endswith("Red, Blue") and lab.model.requests[-1].contents("user")[::2] == ["go", "also"]
