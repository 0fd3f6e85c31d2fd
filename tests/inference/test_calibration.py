"""A small seeded slice of `make calibrate`."""

import pytest
from calibrate import PLANTED, SETUPS, picks, ranks, smallest_p, threshold

from hoggfit.distributions.prior import Prior

SLICE = ["student_t", "negative_binomial", "few groups", "ordinal", "extra zeros"]
LIMIT = threshold([SETUPS[name] for name in SLICE])


@pytest.mark.parametrize("name", SLICE)
def test_ranks_are_uniform(name):
    places, tries = ranks(SETUPS[name], 60)
    assert smallest_p(places) > LIMIT and all(tries)


def test_a_wrong_jacobian_is_caught(monkeypatch):
    """Dividing a Gamma prior by its parameter is what leaving out the log transform's Jacobian does."""
    right = Prior.canonical

    def without_jacobian(prior):
        return right(prior)._replace(index=right(prior).index - (prior.kind == "Gamma"))

    monkeypatch.setattr(Prior, "canonical", without_jacobian)
    assert smallest_p(ranks(SETUPS["student_t"], 100)[0]) < LIMIT


@pytest.mark.parametrize("name", PLANTED)
def test_the_ladder_picks_the_planted_model(name):
    assert picks(PLANTED[name], 2) == [PLANTED[name]] * 2
