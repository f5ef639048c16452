"""webfetch, against a stub resolver and servers on loopback only."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from outlast.activities.tools.base import ToolError
from outlast.activities.tools.web import fetching
from tests.support.scripts import call

pytestmark = pytest.mark.direct

HTML = "<html><script>alert(1)</script><h1>Café</h1><p>See <a href='/x'>this</a>.</p></html>"
PAGES = {
    "/page": ({"content-type": "text/html; charset=latin-1"}, HTML.encode("latin-1")),
    "/image": (
        {"content-type": "text/plain"},
        b"GIF87a\1\0\1\0\x80\0\0\0\0\0\0\0\0,\0\0\0\0\1\0\1\0\0\x08\4\0\1\4\4\0;",
    ),
    "/huge": ({}, b"x" * 5_000_001),
    "/bomb": ({"content-encoding": "gzip"}, gzip.compress(b"x" * 20_000_000)),
    "/damaged": ({"content-encoding": "gzip"}, b"no gzip"),
    "/packed": ({"content-encoding": "gzip"}, gzip.compress(b"unpacked")),
}


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.headers["host"], self.path))
        if self.path == "/stall":
            self.server.over.wait(200)
            return
        moved = self.path.removeprefix("/to/") if self.path.startswith("/to/") else None
        headers, body = PAGES.get(self.path, ({"location": moved} if moved else {}, b""))
        self.send_response(302 if moved else 200 if body else 404)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.asked, server.over, server.url = [], threading.Event(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


def fetches(site, *paths, **arguments):
    return [call("webfetch", url=site.url + path, **arguments) for path in paths]


async def test_pages_images_and_limits_where_a_rule_allows_the_host(lab, site):
    lab.configure(permission={"webfetch": {f"{site.url}/*": "allow"}})
    calls = fetches(site, "/to//page", "/packed", "/image", "/huge", "/bomb", "/absent")
    calls += [
        *fetches(site, "/stall", timeout=0.3),
        *fetches(site, "/page", format="html"),
        call("webfetch", url="file:///etc/hostname"),
    ]
    page, packed, image, huge, bomb, absent, stalled, html, file = await lab.results(*calls)
    assert (page.strip(), packed, html) == ("# Café\n\nSee [this](/x).", "unpacked", HTML)
    assert "image/png" in image and "over 5,000,000" in huge and "over 5,000,000" in bomb and "HTTP 404" in absent
    assert "took too long" in stalled and "not an http" in file


async def test_damaged_gzip_is_named(site):
    with pytest.raises(httpx.DecodingError, match="gzip is damaged"):
        await fetching.fetch(httpx.URL(f"{site.url}/damaged"), lambda _: "any")


@pytest.mark.parametrize("rule", ["allow", {"http://*": "allow"}])
async def test_a_wide_rule_does_not_open_loopback(lab, site, rule):
    lab.configure(permission={"webfetch": rule})
    assert "not a public address" in await lab.result(*fetches(site, "/page")) and not site.asked


async def test_a_redirect_is_held_to_the_rules_too(lab, site):
    lab.configure(permission={"webfetch": {"*": "deny", f"{site.url}/to/*": "allow"}})
    assert "rules do not allow" in await lab.result(*fetches(site, "/to//page")) and len(site.asked) == 1


@pytest.fixture
def site_counts_as_public(monkeypatch):
    monkeypatch.setattr(fetching, "is_public", lambda address: address == "127.0.0.1")


@pytest.mark.parametrize("second", ["inner.test", "outer.test"])
async def test_a_redirect_or_a_changed_answer_cannot_lead_inside(site, site_counts_as_public, second):
    answers = iter([["127.0.0.1"], ["127.0.0.1", "127.0.0.2"]])

    async def resolver(_host):
        return next(answers)

    url = httpx.URL(f"http://outer.test:{site.server_port}/to/http://{second}:{site.server_port}/page")
    with pytest.raises(ToolError, match=f"{second} is not a public address"):
        await fetching.fetch(url, lambda _: "public", resolver)
    assert [host for host, _ in site.asked] == [f"outer.test:{site.server_port}"]


def test_which_addresses_count_as_public():
    private = "127.0.0.1 10.0.0.1 192.168.1.1 100.64.0.1 169.254.0.1 0.0.0.0 224.0.0.1 ::1 fe80::1 fd00::1"
    wrapped = "::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    assert not any(map(fetching.is_public, f"{private} {wrapped}".split()))
    assert all(map(fetching.is_public, ["93.184.216.34", "2606:2800:220:1::1"]))
