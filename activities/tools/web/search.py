"""The `websearch` tool."""

import asyncio
from contextlib import aclosing

import httpx
from pydantic import Field, ValidationError

from outlast import __version__
from outlast.activities.tools.arguments import ToolArguments
from outlast.activities.tools.base import CallContext, Tool, ToolError, ToolResult, capped
from outlast.activities.tools.web import engines
from outlast.activities.tools.web.fetching import body_of
from outlast.base.text import one_line, shortened
from outlast.contracts.settings import SearchEngine
from outlast.contracts.workspace import Workspace
from outlast.jobs.scope import Scope
from outlast.permissions.access import Access, Use

_SECONDS = 30
_MOST_RESULTS = 20
_TRIES = 3
_LONGEST_WAIT_SECONDS = 5


class WebSearchArguments(ToolArguments):
    query: str = Field(pattern=r"\S", max_length=400)
    num_results: int = Field(8, ge=1)


class WebSearch(Tool[WebSearchArguments]):
    name = "websearch"
    description = "Search the web."
    read_only = True
    arguments = WebSearchArguments

    def describe(self, scope: Scope) -> str | None:
        return self.description if scope.settings.has_websearch else None

    def title(self, arguments: WebSearchArguments, workspace: Workspace) -> str:
        return arguments.query

    def accesses(self, arguments: WebSearchArguments, workspace: Workspace) -> list[Access]:
        return [Use("websearch", arguments.query)]

    async def run(self, arguments: WebSearchArguments, context: CallContext) -> ToolResult:
        if (engine := context.secrets.websearch) is None:
            raise ToolError("No search provider is configured, so the web cannot be searched.")
        count = min(arguments.num_results, _MOST_RESULTS)
        try:
            async with asyncio.timeout(_SECONDS):
                response = await _ask(engine, arguments.query, count)
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            cause = (
                f"it took over {_SECONDS} s" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
            )
            raise ToolError(f"{engine.provider} could not be asked: {cause}.") from None
        answer = _answer(response, engine, context)
        results = [_shown(hit, engine, context) for hit in (answer.hits or [])[:count]]
        failed = ", ".join(": ".join(item[:2]) for item in answer.unresponsive_engines)
        nothing = "Nothing was found." + f" Some engines did not answer ({failed})." * bool(failed)
        return ToolResult(capped("\n\n".join(results) or nothing, context))


async def _ask(engine: SearchEngine, query: str, count: int) -> httpx.Response:
    """It follows no redirect, which would take the key along. Searches made side by side often meet a rate limit."""
    headers = {"accept": "application/json", "accept-encoding": "gzip", "user-agent": f"outlast/{__version__}"}
    async with httpx.AsyncClient(headers=headers, timeout=_SECONDS) as client:
        for tries in range(1, _TRIES + 1):
            request = engines.request(client, engine, query, count)
            async with aclosing(await client.send(request, stream=True)) as response:
                body = await body_of(response)
            wait = int(asked) if (asked := response.headers.get("retry-after", "")).isdecimal() else tries
            if response.status_code != 429 or tries == _TRIES or wait > _LONGEST_WAIT_SECONDS:
                break
            await asyncio.sleep(wait)
    return httpx.Response(response.status_code, content=body)


def _answer(response: httpx.Response, engine: SearchEngine, context: CallContext) -> engines.Answer:
    said = one_line(context.mask(response.text), 300)
    if engine.provider == "searxng" and response.status_code == 403:
        said = "Its settings.yml must list json under search.formats."
    if not response.is_success:
        raise ToolError(f"{engine.provider} answered with HTTP {response.status_code}. {said}".strip())
    try:
        answer = engines.Answer.model_validate_json(response.content)
    except ValidationError:
        answer = engines.Answer()
    if answer.hits is None and answer.type != "search":
        raise ToolError(f"What {engine.provider} answered is not a list of results: {said}")
    return answer


def _shown(hit: engines.Hit, engine: SearchEngine, context: CallContext) -> str:
    title, excerpt = (context.mask(engines.text_of(field, engine)) for field in (hit.title, hit.excerpt))
    date = f" ({hit.date[:10]})" if hit.date else ""
    return f"{one_line(title, 200)}{date}\n{hit.url}\n{shortened(excerpt, engines.EXCERPT_CHARACTERS)}".strip()
