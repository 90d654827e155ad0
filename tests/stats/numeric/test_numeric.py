import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from calslope.stats.numeric.blas import limit_blas_threads
from calslope.stats.numeric.reductions import compute_quantiles
from calslope.stats.numeric.sorting import find_sort_order

RNG = np.random.default_rng(0)
VALUES = {
    "empty": np.empty(0),
    "single": np.ones(1),
    "uniform": RNG.random(50_000),
    "tied": RNG.integers(9, size=5_000) / 10,
    "signed": np.append(RNG.normal(size=5_000).round(2), [0.0, -0.0, np.inf, -np.inf]),
    "last bits": np.append(RNG.choice([0.3, 0.7], 5_000) + RNG.integers(99, size=5_000) * 2e-16, 1e-300),
}


@pytest.mark.parametrize("name", VALUES)
def test_find_sort_order_equals_stable_argsort(name):
    values = VALUES[name]
    groups = np.random.default_rng(1).integers(700, size=len(values))
    np.testing.assert_array_equal(find_sort_order(values), values.argsort(kind="stable"))
    np.testing.assert_array_equal(find_sort_order(values, groups), np.lexsort((values, groups)))


@pytest.mark.parametrize("seed", range(5))
def test_compute_quantiles_treats_weights_as_frequencies(seed):
    rng, probabilities = np.random.default_rng(seed), [0, 0.13, 0.5, 0.9, 1]
    values, frequency = rng.random(31).round(1), np.bincount(rng.integers(31, size=31), minlength=31)
    np.testing.assert_allclose(compute_quantiles(values, probabilities), np.quantile(values, probabilities))
    expected = np.quantile(values.repeat(frequency), probabilities)
    np.testing.assert_allclose(
        compute_quantiles(values, probabilities, frequency * 7.0), expected, atol=1e-12
    )


def test_limit_blas_threads_holds_until_last_exit():
    def get_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        before, first, second = get_thread_counts(), limit_blas_threads(), limit_blas_threads()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        during = get_thread_counts()
        second.__exit__(None, None, None)
        assert (min(during), get_thread_counts()) == (1, before)
