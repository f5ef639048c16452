"""Which model a job gets, and what it costs."""

import sys

import pytest

from outlast.base.errors import ConfigError
from outlast.contracts.settings import Secrets, Settings
from outlast.models import default_model, route
from outlast.models.providers import KNOWN
from outlast.models.routes import listed
from tests.support.stack import run_command

IMPORT_WITHOUT_SOCKETS = """
import sys
used = []
sys.addaudithook(lambda event, _: used.append(event) if event in ("socket.connect", "socket.getaddrinfo") else None)
from outlast.activities.model import provider
provider.warm_up()
import os, threading
print(used, threading.active_count(), os.environ.get("FROM_DOTENV"))
"""


@pytest.mark.parametrize("provider", [name for name, known in KNOWN.items() if known.default_model])
def test_a_key_alone_picks_a_current_model_whose_limits_and_price_are_known(provider):
    settings = Settings(enabled_providers=(provider,))
    secrets = Secrets(environment={KNOWN[provider].key_variables[0]: "key"})
    way = route(default_model(settings, secrets), settings, secrets)
    assert way.ref.provider_id == provider and way.context_limit and way.tariff
    assert not listed(way.ref, settings).retired_on


def test_with_no_key_the_error_says_what_to_set():
    with pytest.raises(ConfigError, match="Set one of ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY"):
        default_model(Settings(), Secrets(environment={"OPENAI_API_KEY": " "}))


async def test_importing_litellm_opens_no_connection_and_reads_no_dotenv(tmp_path):
    (tmp_path / ".env").write_text("FROM_DOTENV=yes\n")
    ran = await run_command(sys.executable, "-c", IMPORT_WITHOUT_SOCKETS, cwd=tmp_path)
    assert ran.out == "[] 1 None\n", ran
