"""A scripted model that can also see a request's bytes, and answer a GET with any status."""

import json

from outlast.clients.demo.scripted import Raw, Request, _Handler


def as_json(value, status=200):
    return Raw([json.dumps(value)], status, {"content-type": "application/json"})


class Site:
    """Stands in front of a `ScriptedModel`. What `answer` leaves unanswered goes on to its script."""

    def __init__(self, model):
        self.model, self.url = model, model.url.removesuffix("/v1")
        self.visits = []
        self.tunnels = []
        """As a proxy, it notes where a client wants to go, and takes it nowhere."""
        model.RequestHandlerClass = type("Handler", (_SiteHandler,), {"site": self})

    def answer(self, method, path, headers, body):
        return None


class _SiteHandler(_Handler):
    def do_POST(self):
        if not self.path.startswith("/"):
            return self.do_CONNECT()
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.site.visits.append(f"{self.command} {self.path}")
        answer = self.site.answer(self.command, self.path, headers, body)
        if not answer and body:
            self.server.requests.append(request := Request(self.path, headers, json.loads(body)))
            answer = self.server.script(request)
        return self._send(answer or as_json({"error": "Not found"}, 404))

    do_GET = do_PUT = do_POST

    def do_CONNECT(self):
        self.site.tunnels.append(self.path)
        self.close_connection = True
        self._send(as_json({}, 403))
