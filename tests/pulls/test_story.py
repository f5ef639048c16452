"""The whole story of a pull request, undisturbed and under kills."""

import pytest

from tests.support.hub import usually_only_on
from tests.support.pull_story import story

POINTS = [
    *(f"pull.{name}" for name in ("push_prepared", "pushed", "opened", "looked", "taken_in", "caught_up")),
    *(f"pull.{name}" for name in ("commented", "merged", "left")),
]


@usually_only_on("gitea")
async def test_an_issue_is_seen_through_red_checks_a_review_and_a_conflict(owning):
    await story(owning)


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_the_same_with_the_worker_killed_at_every_point_of_every_act(on_gitea):
    stack, fired = on_gitea.lab.stack, []
    points = [*POINTS, "script.played", "tool.claimed", "tool.ran", "tool.recorded"]

    stack.points_reached()

    def arm():
        fired.extend(filter(stack.fired, points))
        for point in points:
            stack.arm(point)

    await story(on_gitea, arm)
    fired.extend(filter(stack.fired, points))
    assert (
        set(fired) == set(points) == {*points, *(name for name in stack.points_reached() if name.startswith("pull."))}
    )
