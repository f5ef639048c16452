"""What llama.cpp, Ollama, LM Studio and vLLM tell of their models, and how each answers a path that it lacks."""

import json
from urllib.parse import parse_qs, urlsplit

from outlast.clients.demo.scripted import Raw
from tests.support.providers.site import Site, as_json

_TRAINED_WINDOW = 131_072


class _Server(Site):
    def __init__(self, model, window, names=("small",), loaded=("small",)):
        super().__init__(model)
        self.window, self.names, self.loaded = window, names, set(loaded)
        self.is_busy = False

    def answer(self, method, path, headers, body):
        if method == "POST":
            return self.post(path, json.loads(body))
        if self.is_busy:
            return as_json({"error": {"code": 503, "message": "Loading model", "type": "unavailable_error"}}, 503)
        return self.get(path)

    def post(self, path, body):
        return None if path == "/v1/chat/completions" else Raw(["404 page not found"], 404)

    def get(self, path):
        listing = [{"id": name, "object": "model"} | self.details() for name in self.names]
        return as_json({"object": "list", "data": listing}) if path == "/v1/models" else None

    def details(self):
        return {}


class LlamaCpp(_Server):
    def get(self, path):
        props = {"default_generation_settings": {"params": {}, "n_ctx": self.window}, "total_slots": 1}
        return as_json(props) if path == "/props" else super().get(path)

    def details(self):
        return {"meta": {"n_ctx_train": _TRAINED_WINDOW}}


class LlamaCppRouter(LlamaCpp):
    def get(self, path):
        if path == "/props":
            return as_json({"role": "router", "default_generation_settings": {"params": None, "n_ctx": 0}})
        is_named = parse_qs(urlsplit(path).query).get("model") == [self.names[0]]
        return super().get("/props" if is_named else path)


class Ollama(_Server):
    def __init__(self, model, window, names=("small:latest",), loaded=("small:latest",)):
        super().__init__(model, window, names, loaded)

    def get(self, path):
        running = [{"name": name, "model": name, "context_length": self.window} for name in self.loaded]
        return as_json({"models": running}) if path == "/api/ps" else super().get(path)

    def post(self, path, body):
        if path != "/api/generate":
            return super().post(path, body)
        self.loaded |= {body["model"], f"{body['model']}:latest"} & {*self.names}
        return as_json({"model": body["model"], "response": "", "done": True, "done_reason": "load"})


class LmStudio(_Server):
    def get(self, path):
        if path != "/api/v0/models":  # Its errors come with a 200.
            return super().get(path) or as_json({"error": f"Unexpected endpoint or method. (GET {path})"})
        loaded = {"state": "loaded", "loaded_context_length": self.window}
        states = {name: loaded if name in self.loaded else {"state": "not-loaded"} for name in self.names}
        return as_json(
            {"data": [{"id": name, "max_context_length": _TRAINED_WINDOW} | states[name] for name in states]}
        )

    def post(self, path, body):
        self.loaded.add(body["model"])
        return super().post(path, body) if body["stream"] else as_json({"choices": [{"message": {"content": "Hi"}}]})


class Vllm(_Server):
    def details(self):
        return {"max_model_len": self.window}
