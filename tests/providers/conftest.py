import pytest

from tests.support.providers.bench import Providers


@pytest.fixture
def providers(lab):
    """A request that the real API would refuse fails the test. Jobs run in this process, which is quicker."""
    lab.direct = True
    yield (found := Providers(lab))
    assert found.strict.violations == []
