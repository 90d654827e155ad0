import numpy as np

from calslope.stats.outcomes import SurvivalOutcome
from calslope.stats.survival.life_table import LifeTable
from tests.support.samples import compute_aalen_johansen, simulate_tied_sample


def test_life_table_matches_hand_calculation():
    table, grid = LifeTable(SurvivalOutcome(np.array([1.0, 2, 2, 4]), np.array([1, 1, 0, 0]))), np.arange(4.0)
    assert table.compute_uncensored(grid).tolist() == [1, 1, 1, 0.5]
    assert table.compute_incidence(1, grid).tolist() == [0, 0.25, 0.5, 0.5]
    assert table.count_at_risk(grid).tolist() == [4, 4, 3, 1]
    assert table.count_censored(grid).tolist() == [0, 0, 0, 1]
    assert [table.compute_follow_up_quantile(probability) for probability in (0.5, 0.75)] == [2, 4]


def test_life_table_treats_integer_weights_as_repeated_rows():
    outcome, frequency, grid = simulate_tied_sample(0).outcome, np.arange(120) % 3 + 1, np.arange(6.0)
    weighted, repeated = (
        LifeTable(outcome, 1.0 * frequency),
        outcome.select_rows(np.arange(120).repeat(frequency)),
    )
    expected = [compute_aalen_johansen(repeated.time, repeated.status, time) for time in grid]
    np.testing.assert_allclose(weighted.compute_incidence(1, grid), expected)
    np.testing.assert_allclose(
        weighted.compute_uncensored(grid), LifeTable(repeated).compute_uncensored(grid)
    )
