import pytest

from outlast.store import Store
from tests.store.sessions import ROOT, add


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'a ?#% name.db'}"
    return request.getfixturevalue("postgres_server").new_database()


@pytest.fixture
async def store(url):
    opened = await Store.open(url)
    await add(opened, ROOT)
    yield opened
    opened.close()
