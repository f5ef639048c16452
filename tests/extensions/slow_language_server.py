"""Finds the word "bad", and tells of each version of a file only when the next one arrives."""

import sys

from lsprotocol import types
from pygls.lsp.server import LanguageServer

server, held = LanguageServer("slow", "1", text_document_sync_kind=types.TextDocumentSyncKind.Full), []


def analyse(uri, version, text):
    while held:
        server.text_document_publish_diagnostics(held.pop())
    here = types.Range(types.Position(0, 0), types.Position(0, 1))
    found = [types.Diagnostic(here, "a bad word")] * ("bad" in text)
    held.append(types.PublishDiagnosticsParams(uri, found, version if sys.argv[1] == "versions" else None))
    if "promptly" in text:
        server.text_document_publish_diagnostics(held.pop())


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def opened(params):
    sys.stderr.write("noise\n" * 200_000)
    analyse(params.text_document.uri, params.text_document.version, params.text_document.text)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def changed(params):
    analyse(params.text_document.uri, params.text_document.version, params.content_changes[0].text)


server.start_io()
