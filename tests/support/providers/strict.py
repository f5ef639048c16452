"""Puts each format's rules in front of a script, and its encoding behind."""

from dataclasses import replace

from outlast.clients.demo.scripted import Raw, Reply
from tests.support.providers import anthropic, bedrock, chat, gemini, responses
from tests.support.providers.errors import overflow, refusal
from tests.support.providers.readers import cloud_of, format_of, host_of, model_of, tokens_of
from tests.support.providers.replies import Ledger, Rich, Text, Usage
from tests.support.providers.rules import Refused

_FORMATS = {"anthropic": anthropic, "responses": responses, "gemini": gemini, "chat": chat}


class StrictProviders:
    def __init__(self, window=None):
        self.window = window
        self.violations = []
        self.overflows = 0
        self._ledger = Ledger()

    def serve(self, script):
        def served(request):
            if refused := self._refusal(request) or self._overflow(request):
                return refused
            answer = script(request)
            if isinstance(answer, Raw):
                return self._overheard(answer, request)
            headers = {"content-type": bedrock.CONTENT_TYPE} if cloud_of(request) == "bedrock" else {}
            return Raw(self.pieces(answer, request), headers=headers)

        return served

    def accept(self, model, stored):
        """Take the signatures in this text for the model's own, though they were issued before this began."""
        self._ledger.streams.append((model, [stored]))

    def pieces(self, reply, request):
        """The stream's events. Bedrock's are bytes."""
        wire = _FORMATS[format_of(request)]
        if isinstance(reply, Reply):
            given = None if reply.input_tokens == Reply().input_tokens else reply.input_tokens
            reply = Rich(wire.arrange(reply, request), reply.finish, Usage(given, reply.output_tokens))
        if (usage := reply.usage).input is None:
            cached = usage.cache_read + usage.cache_write
            size = min(tokens_of(request), self.window) if self.window else Reply().input_tokens + cached
            reply = replace(reply, usage=replace(usage, input=max(size, cached)))
        for block in reply.blocks:
            if isinstance(block, Text):
                self._ledger.authors[block.text].add(model_of(request))
        return list(wire.encode(reply, request, self._ledger))

    def _refusal(self, request):
        try:
            _FORMATS[format_of(request)].check(request, self._ledger)
        except Refused as refused:
            status, message = refused.status, str(refused)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            status, message = 400, f"The request is malformed: {error!r}"
        else:
            return None
        self.violations.append(f"{format_of(request)} {model_of(request)}: {message}")
        return refusal(request, status, message)

    def _overflow(self, request):
        if not self.window or (size := tokens_of(request)) <= self.window:
            return None
        self.overflows += 1
        cuts_silently = format_of(request) == "chat" and host_of(request) == "ollama"
        return None if cuts_silently else overflow(request, size, self.window)

    def _overheard(self, raw, request):
        heard = []
        self._ledger.streams.append((model_of(request), heard))

        def noted():
            for piece in raw.pieces:
                heard.append(piece if isinstance(piece, str) else piece.decode(errors="replace"))
                yield piece

        return replace(raw, pieces=list(noted()) if isinstance(raw.pieces, list | tuple) else noted())
