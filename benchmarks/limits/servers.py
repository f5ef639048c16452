"""What web sites, search providers and forges send. All are stand-ins on loopback."""

import itertools
import json
import threading
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.limits.common import WIDE_WINDOW, lines, says
from benchmarks.limits.results import saved_output
from tests.support.github.hub import GitHubHub
from tests.support.owning import Owning
from tests.support.scripts import call

_ENDLESS = itertools.repeat(b"x" * 2**16)
_HTML, _GZIP = {"content-type": "text/html"}, {"content-encoding": "gzip"}


@contextmanager
def site(lab, answer):
    """`answer(path)` gives the headers, and the pieces of the body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            headers, pieces = answer(self.path)
            self.send_response(302 if "location" in headers else 200)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.writelines(pieces)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        lab.configure(permission={"webfetch": {f"{url}/*": "allow"}}, websearch={"provider": "searxng", "url": url})
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()


def _bomb():
    """Four gigabytes, in four megabytes."""
    packer = zlib.compressobj(9, wbits=31)
    first, later = (packer.compress(b" " * 10**7) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return [first + later * 400]


async def _fetched(lab, *pages):
    with site(lab, lambda path: pages[int(path[1:])]) as url:
        return await lab.results(*(call("webfetch", url=f"{url}/{number}") for number in range(len(pages))))


async def fetch_past_the_limits(lab):
    endless, bomb, pdf = await _fetched(lab, ({}, _ENDLESS), (_GZIP, _bomb()), ({}, [b"%PDF-" + bytes(4_900_000)]))
    says(endless, "5,000,000 bytes")
    says(bomb, "5,000,000 bytes")
    says(pdf, "3,750,000 bytes")


async def fetch_long_pages(lab):
    page, short_lines = lines(100_000, "<p>Paragraph <b>{}</b></p>"), lines(10_000, "{}\n")
    long, many = await _fetched(lab, (_HTML, [page.encode()]), ({}, [short_lines.encode()]))
    assert saved_output(long).count("Paragraph") == 100_000 and len(long) < 52_000
    assert many.count("\n") < 2010 and saved_output(many) == short_lines


async def fetch_a_deep_page(lab):
    (text,) = await _fetched(lab, (_HTML, [b"<p>Before</p>" + b"<div>" * 20_000 + b"Inside"]))
    says(text, "Before")


async def fetch_through_redirects(lab):
    def answer(path):
        return ({"location": f"/{int(path[1:]) - 1}"}, []) if path != "/0" else ({}, [b"Arrived."])

    with site(lab, answer) as url:
        near, far = await lab.results(call("webfetch", url=f"{url}/9"), call("webfetch", url=f"{url}/1000000"))
    says(near, "Arrived.")
    says(far, "redirects too often")


async def search(lab):
    hits = [{"url": f"/hit/{number}", "content": "word " * 500} for number in range(1000)]
    with site(lab, lambda _: ({}, [json.dumps({"results": hits}).encode()])):
        many, long = await lab.results(
            call("websearch", query="x" * 400, numResults=10**9), call("websearch", query="x" * 1_000_000)
        )
    assert many.count("/hit/") == 20 and len(long) < 1000
    says(long, "query", "400")


async def search_with_a_huge_answer(lab):
    with site(lab, lambda path: ({}, _ENDLESS) if "endless" in path else (_GZIP, _bomb())):
        for text in await lab.results(call("websearch", query="endless"), call("websearch", query="bomb")):
            says(text, "5,000,000 bytes")


async def issue_and_pull_request(lab):
    lab.direct = False
    lab.configure(limit=WIDE_WINDOW)
    with GitHubHub() as hub:
        owning = Owning(lab, hub)
        owning.answer = lines(20_000)
        pull = await owning.opened(f"RUN: touch a\n{lines(100_000)}The end.", poll=3600)
        says(owning.prompts[0], "[…]", "The end.")
        assert len(owning.prompts[0]) < 105_000 and len(pull.body.encode()) < 61_000
        owning.answer = "Done."
        for number in range(15):
            hub.set_check(owning.head, f"check-{number}", "failed", lines(5000) + "End of a log.")
        for _ in range(50):
            hub.say(owning.number, lines(2500) + "End of a comment.")
        await owning.job.send("forge")
        await owning.sees(lambda: len(owning.prompts) == 3, "two rounds")
        rounds = owning.prompts[1:]
        counts = [[text.count(f"End of a {kind}.") for kind in ("log", "comment")] for text in rounds]
        assert counts == [[10, 40], [5, 10]] and len(rounds[0]) < 50 * 12_500, counts
        await owning.job.abort()
