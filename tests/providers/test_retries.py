"""The order and the timing of tries, on a clock that jumps."""

import itertools

import pytest

from outlast.activities.model.retries import Failure, Position, after
from outlast.config.providers import retries_of
from outlast.config.schema import RetriesSection
from outlast.contracts.settings import Retries

DAY = 24 * 3600


def tries(fail, models=1, keys=1, limits=None, **configured):
    """Each try as (second, model, key), until the step gives up. `fail` gives a try's kind and the wait it asks for."""
    limits = limits or retries_of(RetriesSection(**configured))
    at, now, made = Position(), 1000, []
    while True:
        made.append((now / 1000 - 1, at.model, at.key))
        kind, asked = fail(at)
        if (retry := after(Failure(kind, "", now, asked), at, models, keys, limits)) is None:
            return made
        at, now = retry.position, now + round(retry.delay * 1000)


def gaps(made):
    return [later[0] - earlier[0] for earlier, later in itertools.pairwise(made)]


def test_by_default_an_outage_is_sat_out_for_a_day_at_five_minutes_at_most():
    made = tries(lambda _: ("transient", None))
    assert gaps(made)[:10] == [2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert DAY - 300 < made[-1][0] <= DAY


def test_the_providers_own_wait_is_obeyed_unless_it_is_past_the_day():
    assert gaps(tries(lambda _: ("rate_limit", 36_000))) == [36_000, 36_000]
    assert len(tries(lambda _: ("rate_limit", DAY + 1))) == 1


def test_a_provider_that_always_asks_for_no_wait_is_not_hammered():
    assert len(tries(lambda _: ("rate_limit", 0))) < 500


def test_a_fallback_is_reached_soon_and_then_each_lap_tries_both():
    made = tries(lambda _: ("transient", None), models=2)
    assert [model for _, model, _ in made[:14]] == [0] * 6 + [1] * 6 + [0, 1] and made[6][0] == 62
    assert made[-1][0] > DAY - 300


@pytest.mark.parametrize(("models", "keys"), [(2, 1), (1, 2)])
def test_a_dead_spare_does_not_end_the_wait_for_the_one_that_is_only_busy(models, keys):
    made = tries(lambda at: ("auth", None) if at.model or at.key else ("rate_limit", None), models, keys)
    assert made[-1][0] > DAY - 300 and len(made) < 700
    assert sum(model for _, model, _ in made) <= 1


@pytest.mark.parametrize(
    ("kind", "count"), [("auth", 1), ("quota", 1), ("rejected", 1), ("unreachable", 6), ("broken", 6)]
)
def test_what_time_does_not_mend_is_given_up_soon(kind, count):
    assert len(tries(lambda _: (kind, None))) == count


def test_a_persons_own_bounds_keep_their_meaning():
    assert gaps(tries(lambda _: ("transient", None), attempts=3, first_delay_seconds=1)) == [1, 2]
    assert len(tries(lambda _: ("transient", None), models=2, attempts=3)) == 6
    assert len(tries(lambda _: ("rate_limit", 301), attempts=3)) == 1
    assert len(tries(lambda _: ("rate_limit", 61), max_delay_seconds=60)) == 1
    assert tries(lambda _: ("transient", None), patience_seconds=600)[-1][0] == 510


def test_a_job_that_0_1_0_froze_keeps_its_six_attempts():
    frozen = Retries.model_validate_json('{"attempts": 6, "first_delay_seconds": 2.0, "max_delay_seconds": 300.0}')
    assert len(tries(lambda _: ("transient", None), limits=frozen)) == 6
