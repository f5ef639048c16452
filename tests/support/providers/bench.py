"""A lab whose providers are all the strict stand-ins."""

from tests.support.lab import KEY, parts_of
from tests.support.providers.readers import step_of
from tests.support.providers.strict import StrictProviders
from tests.support.scripts import as_answer

MODELS = {
    "anthropic": "anthropic/claude-sonnet-5-5",
    "responses": "openai/gpt-6.2-sol",
    "gemini": "google/gemini-3.8-flash",
    "chat": "deepseek/deepseek-v4-pro",
}
_HOSTED = (
    "anthropic",
    "openai",
    "google",
    "deepseek",
    "openrouter",
    "mistral",
    "groq",
    "moonshotai",
    "xai",
    "zai",
    "gateway",
)


class Providers:
    def __init__(self, lab):
        self.lab = lab
        self.strict = StrictProviders()
        self.configure()

    @property
    def requests(self):
        return self.lab.model.requests

    def configure(self, options=None, models=None, **settings):
        """`models`: the settings of each, by its whole name."""
        providers = {}
        for name in _HOSTED:
            url = self.lab.model.url.replace("/v1", f"/{name}/v1" if name in ("groq", "openrouter") else "/v1")
            own = {key.partition("/")[2]: value for key, value in (models or {}).items() if key.startswith(f"{name}/")}
            providers[name] = {"options": {"baseURL": url, "apiKey": KEY} | (options or {}), "models": own}
        self.lab.configure(**settings | {"provider": providers | settings.get("provider", {})})

    def script(self, *steps):
        """One line for each step, and "Done." after the last."""
        self.serve(lambda request: steps[step] if (step := step_of(request)) < len(steps) else "Done.")

    def serve(self, line):
        self.lab.model.script = self.strict.serve(lambda request: as_answer(line, request))

    async def start(self, model, prompt="go", **options):
        return await self.lab.start(prompt, model=MODELS.get(model, model), **options)

    async def run(self, model, *steps, **options):
        """To a good end. With no steps, the script stays as it is."""
        if steps:
            self.script(*steps)
        job = await self.start(model, **options)
        info = await self.lab.reaches(job, "done", "suspended")
        assert info.state == "done", info.reason
        return job


async def retry_notices(job):
    return [part.error.data.message for part in await parts_of(job, "retry")]
