import pytest

from tests.releases.sites import HomeSite, TeamSite
from tests.releases.thaw import RELEASES, thaw


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
async def thawed_home(release, model, tmp_path):
    async with thaw(release, HomeSite(model, tmp_path)) as site:
        yield site


@pytest.fixture
async def thawed_team(release, model, tmp_path, postgres_server):
    async with thaw(release, TeamSite(model, tmp_path, postgres_server.new_database())) as site:
        yield site
