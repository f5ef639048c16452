"""websearch, against stand-ins that refuse what the providers' documents say that they refuse."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support.desk import GLOBAL
from tests.support.scripts import bash, call

pytestmark = pytest.mark.direct

KEY = "search-key-0123456789"
HIT = {"title": "Vec<T>", "url": "https://example.com/a"}


def answer(provider, route, headers, given):
    key = {"brave": "x-subscription-token", "exa": "x-api-key", "tavily": "authorization"}.get(provider)
    if key and headers[key] != "Bearer " * (provider == "tavily") + KEY:
        return 401, {"error": f"{headers[key]} is no key"}
    match provider, route, given:
        case _, _, {"q": "nothing"}:
            return 200, {"type": "search"}
        case _, _, {"q": "a flood"}:
            return 200, "x" * 5_000_000
        case _, _, {"q": "a page"}:
            return 200, "<html>"
        case "brave", "GET /res/v1/web/search", {"q": _, "count": count} if int(count) <= 20:
            hit = HIT | {"description": "A <strong>list</strong> &amp; more", "page_age": "2026-01-02T00:00:00"}
            return 200, {"type": "search", "web": {"results": [hit]}}
        case "exa", "POST /search", {"query": _, "numResults": int(), "contents": {"text": _}}:
            return 200, {"results": [HIT | {"text": "A list\n& more", "publishedDate": "2026-01-02T00:00:00Z"}]}
        case "tavily", "POST /search", {"query": _, "max_results": count} if count <= 20:
            return 200, {"results": [HIT | {"content": "A list & more", "published_date": "2026-01-02"}]}
        case "searxng", "GET /search", {"q": _, "format": "json"}:
            return 200, {"results": [HIT | {"content": "A list & more", "publishedDate": "2026-01-02T00:00:00"}]}
    return 422, {"error": "invalid request"}


class StandIn(BaseHTTPRequestHandler):
    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.asked.append(given := json.loads(body) if body else dict(parse_qsl(url.query)))
        status, reply = answer(self.server.provider, f"{self.command} {url.path}", self.headers, given)
        self.send_response(429 if len(self.server.asked) == 1 else status)
        self.send_header("retry-after", "0")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def engine(lab):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:

        def choose(provider, own=None, **settings):
            server.provider, server.asked = provider, []
            section = {"provider": provider, "url": f"http://127.0.0.1:{server.server_port}"}
            lab.configure(websearch=section | (own or {}), **settings)
            return server.asked

        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield choose
        server.shutdown()


def search(query="rust vec", **more):
    return call("websearch", query=query, **more)


def is_offered(lab):
    return any(tool["function"]["name"] == "websearch" for tool in lab.model.requests[-1].body["tools"])


@pytest.mark.parametrize("provider", ["brave", "exa", "tavily", "searxng"])
async def test_each_provider_after_a_rate_limit(lab, engine, provider):
    engine(provider)
    lab.environment[f"{provider.upper()}_API_KEY"] = KEY
    found = await lab.result(search(numResults=50))
    assert found == "Vec<T> (2026-01-02)\nhttps://example.com/a\nA list & more" and is_offered(lab)


async def test_rules_hold_failures_are_named_and_the_key_stays_hidden(lab, engine):
    asked = engine("brave", permission={"websearch": {"*acme*": "deny"}})
    lab.environment["BRAVE_API_KEY"] = KEY
    told = await lab.results(search("acme's plans"), search("nothing"), search("a page"), bash("echo $BRAVE_API_KEY."))
    assert "denied" in told[0] and "acme" not in str(asked) and told[1] == "Nothing was found."
    assert "not a list of results" in told[2] and told[3].startswith(".\n")
    engine("brave", {"apiKey": "a-wrong-key-0123456789"})
    refused = await lab.result(search())
    assert "HTTP 401" in refused and "a-wrong-key" not in refused


async def test_a_huge_answer_is_refused(lab, engine):
    engine("searxng")
    assert "over 5,000,000 bytes" in await lab.result(search("a flood"))


async def test_it_is_not_offered_without_a_provider(lab):
    assert "No search provider" in await lab.result(search()) and not is_offered(lab)


@pytest.mark.parametrize(("setting", "word"), [("exa", "EXA_API_KEY"), ("searxng", '"url"'), ("other", "one of")])
def test_one_that_cannot_work_is_left_out_with_a_warning(desk, setting, word):
    desk.write(GLOBAL, {"websearch": setting})
    loaded = desk.load()
    assert not loaded.settings.has_websearch and word in str(loaded.warnings)


def test_a_project_may_switch_it_off_and_needs_trust_to_send_searches_elsewhere(desk):
    desk.write(GLOBAL, {"websearch": {"provider": "exa", "apiKey": KEY}})
    desk.write("opencode.json", {"websearch": False})
    assert not desk.load().untrusted and not desk.load().settings.has_websearch
    desk.write("opencode.json", {"websearch": {"url": "http://127.0.0.1:1/search"}})
    (reason,) = map(str, desk.load().untrusted)
    assert "exa at http://127.0.0.1:1/search" in reason and KEY not in reason
