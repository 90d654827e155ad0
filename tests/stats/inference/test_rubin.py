import numpy as np
import pytest

from calslope.stats.inference.rubin import apply_rubin_rules

ESTIMATES, SES = np.array([0.81, 0.92, 0.75, 0.88, 0.79]), np.array([0.11, 0.12, 0.10, 0.13, 0.115])


# From pool.scalar in mice 3.19.0, with n = Inf and with n = 30, k = 2.
@pytest.mark.parametrize(("complete_df", "df"), [(np.inf, 44.56148046), (28, 12.9955756)])
def test_apply_rubin_rules_matches_mice(complete_df, df):
    pooled = apply_rubin_rules(ESTIMATES, SES, complete_df)
    assert (pooled.estimate, pooled.se, pooled.df) == pytest.approx((0.83, 0.1379311422, df), rel=1e-8)


def test_apply_rubin_rules_adds_no_variance_for_identical_imputations():
    pooled = apply_rubin_rules(np.full(3, 0.5), np.full(3, 0.25))
    assert (pooled.estimate, pooled.se, pooled.df) == (0.5, 0.25, np.inf)
