"""Kaplan–Meier weights when censored subjects have δ times the event odds of those still followed."""

from dataclasses import dataclass

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.stats.censoring.adjustment import VectorJacobianProduct
from calslope.stats.censoring.kaplan_meier import KaplanMeierWeights
from calslope.stats.numeric.reductions import apply_weight, divide_or_zero
from calslope.stats.survival.horizon import HorizonStatus
from calslope.stats.survival.product_limit import ProductLimit


@dataclass(frozen=True)
class OddsRatioWeights(KaplanMeierWeights):
    """Each censored subject's weight is redistributed to the survivors in proportion to weight · δ^y."""

    CAN_MERGE_RUNS = False  # each redistribution changes the proportions of the next

    def compute_leverage(self, status: HorizonStatus) -> FloatArray:
        """Return the leverage under δ = 1, so that the interval is continuous in δ."""
        return KaplanMeierWeights.fit_model(status).compute_leverage(status)

    def build_vector_jacobian_product(self, status: HorizonStatus) -> VectorJacobianProduct:
        return _Redistribution(status, self.product_limit, status.sample.sampling_weight).multiply_gradient

    @staticmethod
    def _compute_from_curve(
        status: HorizonStatus, curve: ProductLimit, weight: FloatArray | None
    ) -> FloatArray:
        redistribution, risk_sets = _Redistribution(status, curve, weight), curve.risk_sets
        case_weight, control_weight = (
            risk_sets.map_to_subjects(risk_sets.accumulate_earlier(factor, np.multiply), 0)
            for factor in (redistribution.case_factor, redistribution.control_factor)
        )
        return np.where(status.is_case, case_weight, control_weight)


class _Redistribution:
    """The factors by which each step of `curve` multiplies the weights of later cases and controls."""

    def __init__(self, status: HorizonStatus, curve: ProductLimit, weight: FloatArray | None) -> None:
        self.curve, self.response, self.delta = curve, status.response, status.options.lost_odds_ratio
        step_cases = curve.risk_sets.sum_by_step(apply_weight(self.response, weight))[0]
        self.later_cases = _accumulate_case_weight(step_cases, curve, self.delta)
        self.inverse_total = divide_or_zero(1, curve.survivors + (self.delta - 1) * self.later_cases)
        self.increment = curve.failures * self.inverse_total
        self.case_factor, self.control_factor = 1 + self.delta * self.increment, 1 + self.increment

    def multiply_gradient(self, gradient: FloatArray) -> FloatArray:
        """Differentiate the recursion in reverse mode."""
        sets, delta, increment = self.curve.risk_sets, self.delta, self.increment
        cases = sets.sum_later(sets.sum_by_step(gradient * self.response)[0])
        controls = sets.sum_later(sets.sum_by_step(gradient)[0]) - cases
        on_censoring = (
            delta * cases / self.case_factor + controls / self.control_factor
        ) * self.inverse_total
        # on_case[k + 1] = factor[k] · on_case[k] + (1 − δ) · increment[k] · on_censoring[k], in closed form.
        factor = 1 + delta * increment * self.curve.survivors * self.inverse_total
        product = sets.accumulate_earlier(factor, np.multiply)
        on_case = product * sets.accumulate_earlier(
            (1 - delta) * increment * on_censoring / (product * factor)
        )
        on_censoring += delta * on_case * self.later_cases * self.inverse_total
        on_survival = sets.accumulate_earlier(-on_censoring * increment)
        on_any_outcome = sets.map_to_subjects(on_survival, on_survival + on_censoring)
        return on_any_outcome + self.response * sets.map_to_subjects(on_case, 0)


def _accumulate_case_weight(step_cases: FloatArray, curve: ProductLimit, delta: float) -> FloatArray:
    """Return the weight of the cases after each step, redistributing from the last step to the first."""
    total, totals, excess = 0.0, [], delta - 1
    columns = (values[::-1].tolist() for values in (step_cases, delta * curve.failures, curve.survivors))
    for cases, censored, survivors in zip(*columns, strict=True):
        if survivors:
            totals.append(total)
            total += cases + total * censored / (survivors + excess * total)
        else:  # the end of a stratum
            totals.append(0.0)
            total = cases
    return np.array(totals[::-1])
