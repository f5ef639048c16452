"""Keys that are hidden in a text."""

from outlast.base.text import MASK
from outlast.contracts.settings import Secrets, Settings
from outlast.models import masked, secret_values


def test_a_key_that_begins_with_another_is_hidden_whole():
    keys = tuple("sk-0123456789" + "x" * length for length in range(20))
    values = secret_values(Settings(), Secrets(stored_keys={"openai": keys}))
    assert masked(" ".join(keys), values) == " ".join([MASK] * len(keys))
