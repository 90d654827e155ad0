"""Measures of predicted risks against hand calculations, direct definitions and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit, logit

from calslope.common.reasons import Reason
from calslope.stats.estimation.analysis import analyse_sample, fit_evaluator
from calslope.stats.estimation.grids import RISK_GRID
from calslope.stats.measures.registry import list_measures
from calslope.stats.sample import AnalysisOptions
from calslope.stats.survival.horizon import classify_at_horizon
from tests.support.samples import build_sample, estimate_measures, estimate_weights, simulate_tied_sample


def analyse_with_curves(sample, **options):
    return analyse_sample(sample, AnalysisOptions(**options), with_curves=True)


def tabulate_decisions(sample):
    evaluator = fit_evaluator(classify_at_horizon(sample, AnalysisOptions()))
    return evaluator.tabulate_decisions() | evaluator.tabulate_roc()


def build_grouped_sample(risks, case_counts, group_size=10):
    status = np.concatenate([np.arange(group_size) < count for count in case_counts])
    return build_sample(np.repeat(risks, group_size), status)


def simulate_weighted_sample(seed, n=300, **keywords):
    """Return a sample, its weights v·w and its responses y."""
    sample = simulate_tied_sample(seed, n, optional=["sampling_weight"], **keywords)
    is_case = (sample.outcome.status == 1) & (sample.outcome.time <= 3)
    return sample, estimate_weights(sample) * sample.sampling_weight, 1.0 * is_case


def build_truncated_power_basis(x, knots):
    *inner, penultimate, last = knots
    cubes = {knot: np.maximum(x - knot, 0) ** 3 for knot in knots}
    nonlinear = [
        cubes[k] - (cubes[penultimate] * (last - k) - cubes[last] * (penultimate - k)) / (last - penultimate)
        for k in inner
    ]
    return np.column_stack([np.ones(len(x)), x, *nonlinear])


def compute_f_test(fit, contrasts, null_values):
    """Refer statsmodels' robust Wald statistic to F on Satterthwaite's degrees of freedom."""
    influence = fit.model.score_obs(fit.params) @ np.linalg.inv(fit.model.hessian(fit.params)) @ contrasts.T
    df = min(2 * (influence**2).sum(axis=0) ** 2 / (len(influence) * (influence**2).var(axis=0)))
    statistic = fit.wald_test((contrasts, np.zeros(len(contrasts)) + null_values), scalar=True).statistic
    return stats.f.sf(statistic / len(contrasts), len(contrasts), df)


def test_recalibration_can_raise_risk_with_slope_below_one():
    result = analyse_with_curves(build_grouped_sample([0.1, 0.4], [2, 5]))
    assert [round(result.estimates[name].estimate, 4) for name in ("slope", "intercept")] == [0.7737, 0.3137]
    table = result.curves["recalibrated"]
    assert table["recalibrated"][table["risk"] == 0.25].round(4).tolist() == [0.3691]


@pytest.mark.parametrize("n", [300, 30_000])  # the larger starts from a fit to bins
def test_calibration_line_matches_statsmodels(n):
    sample, weight, y = simulate_weighted_sample(1, n, decimals=7)
    x, estimates = logit(sample.prediction), estimate_measures(sample)
    line = sm.GLM(y, sm.add_constant(x), sm.families.Binomial(), var_weights=weight).fit(tol=1e-12)
    offset = sm.GLM(y, np.ones(n), sm.families.Binomial(), offset=x, var_weights=weight).fit(tol=1e-12)
    actual = [estimates[name].estimate for name in ("intercept", "slope", "citl")]
    np.testing.assert_allclose(actual, [*line.params, *offset.params], atol=1e-9)


@pytest.mark.parametrize(
    ("n", "quantiles"),
    [(150, [0.1, 0.5, 0.9]), (900, [0.05, 0.35, 0.65, 0.95]), (25_000, [0.05, 0.275, 0.5, 0.725, 0.95])],
)
def test_calibration_curve_matches_statsmodels(n, quantiles):
    rng = np.random.default_rng(n)
    x = rng.normal(-0.5, 1, n)
    y, knots = 1.0 * (rng.random(n) < expit(x)), np.quantile(x, quantiles)
    designs = build_truncated_power_basis(x, knots), sm.add_constant(x)
    spline, line = (sm.Logit(y, design).fit(disp=0, cov_type="HC0") for design in designs)
    result, grid = (
        analyse_with_curves(build_sample(expit(x), y)),
        build_truncated_power_basis(logit(RISK_GRID), knots),
    )
    curve = result.curves["curves"]
    np.testing.assert_allclose(curve["observed"], spline.predict(grid), atol=1e-8)
    np.testing.assert_allclose(
        curve["logit_se"] ** 2, (grid @ spline.cov_params() * grid).sum(axis=1), rtol=1e-4
    )
    at_knots, position = (
        build_truncated_power_basis(knots, knots),
        (knots[1:-1, None] - knots[0]) / np.ptp(knots),
    )
    nonlinear = at_knots[1:-1] - (1 - position) * at_knots[0] - position * at_knots[-1]
    assert result.estimates["curvature_p"].estimate == pytest.approx(
        compute_f_test(spline, nonlinear, 0), rel=1e-4
    )
    assert result.estimates["joint_p"].estimate == pytest.approx(
        compute_f_test(line, np.eye(2), [0, 1]), rel=1e-4
    )
    assert result.diagnostics["knots"] == len(knots)


@pytest.mark.parametrize("seed", range(4))
def test_auc_and_net_benefit_match_definitions(seed):
    sample, weight, y = simulate_weighted_sample(seed)
    result, p = analyse_with_curves(sample, thresholds=(0.3,)), sample.prediction
    pairs = np.outer(weight * y, weight * (1 - y))
    expected_auc = (pairs * (np.sign(p[:, None] - p) + 1) / 2).sum() / pairs.sum()
    assert result.estimates["auc"].estimate == pytest.approx(expected_auc)
    curve = tabulate_decisions(sample)
    t = curve["threshold"][:, None]
    benefit = weight * (y - (1 - y) * t / (1 - t)) / weight.sum()
    np.testing.assert_allclose(curve["net_benefit"], (benefit * (p >= t)).sum(axis=1), atol=1e-12)
    np.testing.assert_allclose(curve["sensitivity"], (p >= t) @ (weight * y) / (weight @ y), atol=1e-12)
    np.testing.assert_allclose(
        curve["specificity"], (p < t) @ (weight * (1 - y)) / (weight @ (1 - y)), atol=1e-12
    )
    assert result.estimates["treat_all_0.3"].estimate == pytest.approx(benefit[t[:, 0] == 0.3].sum())
    assert result.estimates["treated_0.3"].estimate == pytest.approx(
        np.average(p >= 0.3, weights=sample.sampling_weight)
    )
    np.testing.assert_allclose(curve["treat_all"], benefit.sum(axis=1), atol=1e-12)
    assert result.estimates["net_benefit_0.3"].estimate == pytest.approx(
        (benefit * (p >= t))[t[:, 0] == 0.3].sum()
    )


@pytest.mark.parametrize(
    ("risk", "threshold"), [(1 - 0.9, 0.1), (np.float32(0.7), 0.7), (1 - float(np.float32(0.99)), 0.01)]
)
def test_net_benefit_treats_risk_below_threshold_by_round_off(risk, threshold):
    assert float(risk) < threshold
    sample = build_grouped_sample([0.001, float(risk)], [1, 8])
    result = analyse_with_curves(sample, thresholds=(threshold,))
    expected, curve = (8 - 2 * threshold / (1 - threshold)) / 20, tabulate_decisions(sample)
    assert result.estimates[f"net_benefit_{threshold}"].estimate == pytest.approx(expected)
    assert curve["net_benefit"][curve["threshold"] == threshold] == pytest.approx([expected])


def test_list_measures_names_thresholds_exactly():
    names = list_measures("binary", [0.3333333333, 0.333333, 0.9999999, 1e-05])
    expected = [
        "net_benefit_0.3333333333",
        "net_benefit_0.333333",
        "net_benefit_0.9999999",
        "net_benefit_1e-05",
    ]
    assert [name for name in names if name.startswith("net_benefit")] == expected


def test_auc_avoids_pair_count_overflow():
    sample = build_grouped_sample([0.2, 0.6], [25_000, 75_000], group_size=100_000)
    assert estimate_measures(sample, ["auc"])["auc"].estimate == pytest.approx(0.75)


def test_weight_diagnostics_match_hand_calculation():
    estimates = estimate_measures(
        build_sample([0.1, 0.2, 0.3, 0.4], [1, 1, 0, 0], [1, 2, 2, 4], 3), risk_strata=1
    )
    assert [estimates[name].estimate for name in ("max_weight", "mean_weight", "effective_n")] == [
        2,
        1,
        16 / 6,
    ]


def test_calibration_curve_gives_observed_risks_for_points_score():
    sample = build_grouped_sample([0.1, 0.3, 0.5], [2, 3, 9])
    curve = analyse_with_curves(sample.select_rows(np.arange(1, 30))).curves[
        "curves"
    ]  # 9 have the lowest risk
    assert [curve[column].tolist() for column in ("kind", "risk", "observed")] == [
        ["points"] * 2,
        [0.3, 0.5],
        [0.3, 0.9],
    ]
    np.testing.assert_allclose(curve["logit_se"] ** -2, [10 * 0.3 * 0.7, 10 * 0.9 * 0.1])
    assert estimate_measures(sample)["ici"].estimate == pytest.approx((0.1 + 0 + 0.4) / 3)


def test_calibration_curve_uses_spline_despite_one_common_risk():
    rng = np.random.default_rng(0)
    x = np.maximum(rng.normal(-1, 1, 150), -0.8)
    y = 1.0 * (rng.random(150) < expit(x))
    design = build_truncated_power_basis(x, np.quantile(np.unique(x), [0.1, 0.5, 0.9]))
    distances = abs(sm.Logit(y, design).fit(disp=0).predict() - expit(x))
    assert estimate_measures(build_sample(expit(x), y))["ici"].estimate == pytest.approx(distances.mean())


@pytest.mark.parametrize(
    ("risks", "case_counts", "reason"),
    [
        ([0.1, 0.4], [0, 0], Reason.NO_EVENTS),
        ([0.1, 0.4], [10, 10], Reason.NO_EVENT_FREE),
        ([0.3, 0.1 + 0.2], [2, 5], Reason.CONSTANT_RISKS),
        ([0.1, 0.4], [0, 10], Reason.SEPARATION),
        ([0.1, 0.4], [10, 0], Reason.SEPARATION),
        ([0.1, 0.2, 0.4], [0, 5, 10], Reason.SEPARATION),
    ],
)
def test_calibration_line_gives_reason_if_not_estimable(risks, case_counts, reason):
    estimates = analyse_with_curves(build_grouped_sample(risks, case_counts)).estimates
    assert (estimates["slope"].reason, estimates["intercept"].reason) == (reason, reason)
    assert np.isnan(estimates["slope"].estimate)
    assert estimates["observed"].estimate == pytest.approx(np.mean(case_counts) / 10)


def test_calibration_curve_detects_separation_of_spline_alone():
    risk = np.linspace(0.05, 0.95, 60)
    result = analyse_with_curves(build_sample(risk, abs(risk - 0.5) < 0.2))
    assert (result.estimates["slope"].reason, result.estimates["ici"].reason) == (None, Reason.SEPARATION)
    assert "curves" not in result.curves


def test_calibration_line_converges_for_extreme_risks():
    sample = build_grouped_sample([1e-300, 1e-12, 0.5, 1 - 1e-15], [1, 4, 5, 8])
    estimates, x, y = estimate_measures(sample), logit(sample.prediction), sample.outcome.status
    assert estimates["slope"].estimate == pytest.approx(sm.Logit(y, sm.add_constant(x)).fit(disp=0).params[1])
    assert expit(estimates["citl"].estimate + x).sum() == pytest.approx(y.sum())
