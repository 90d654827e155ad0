"""Maximum likelihood on a preconditioned design, with errors that name the term at fault."""

from collections.abc import Callable

import numpy as np

from calslope.common.arrays import FloatArray, IntArray
from calslope.common.errors import InputError
from calslope.common.reasons import Reason
from calslope.models.design import DesignColumn
from calslope.stats.numeric.newton import (
    EXACT_TOLERANCE,
    LARGE_SAMPLE_TOLERANCE,
    MAX_UNCHECKED_STEP,
    ConvergenceError,
    Objective,
    maximize_objective,
)

_COLLINEARITY_TOLERANCE = 1e-7  # as in R's lm
_MIN_INFORMATION = 1e-11  # for each row; less is round-off on a flat likelihood
_SUBSAMPLE_SIZE = 10_000
_OVERFLOW_PREDICTOR = 300  # an absolute linear predictor; the information squares its exponential
_MIN_OUTLIER_DISTANCE = 100  # in median absolute deviations


class PreconditionedDesign:
    """The `values` of the design `columns`, transformed to a well-conditioned `matrix`.

    `matrix` has a constant row, then one row for each column. It is centred on the medians and whitened with
    outliers downweighted, so that neither units, skewness nor correlation affect convergence.
    """

    def __init__(self, columns: list[DesignColumn], values: list[FloatArray]) -> None:
        self.columns, self.values, row_count = columns, values, len(values[0])
        if row_count <= len(columns) + 1:
            raise InputError(
                f"the development set has {row_count:,} complete cases, too few "
                f"for {len(columns):,} coefficients. Make it larger, or the model smaller."
            )
        self._raise_if_any([not np.abs(x).max() < 1e100 for x in values], "is too large to fit; rescale it")
        self._raise_if_any(
            [float(np.ptp(x)) < 1e-100 for x in values], "is constant in the development set; remove it"
        )
        self.center, self.scale = np.array([_compute_center_and_scale(x) for x in values]).T
        scaled = np.ones((len(values) + 1, row_count))
        for row, x, center, scale in zip(scaled[1:], values, self.center, self.scale, strict=True):
            np.divide(x - center, scale, out=row)
        bounded = scaled / np.sqrt(np.einsum("ij,ij->j", scaled, scaled) * row_count)
        triangle = np.linalg.qr(bounded.T, mode="r")
        is_collinear = np.abs(triangle.diagonal()) < _COLLINEARITY_TOLERANCE * np.linalg.norm(
            triangle, axis=0
        )
        self._raise_if_any([*is_collinear[1:]], "is a linear combination of the terms before it; remove it")
        self._whitening = np.linalg.inv(triangle[1:, 1:])
        self.matrix = bounded  # reuse the buffer
        self.matrix[0] = 1
        np.matmul(self._whitening.T, scaled[1:], out=self.matrix[1:])

    def convert_estimates(
        self, estimates: FloatArray, covariance: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the columns' coefficients and standard errors, from `estimates` and `covariance`."""
        transform = np.zeros((len(self.columns), len(estimates)))  # 0 for an intercept
        transform[:, -len(self.columns) :] = self._whitening / self.scale[:, None]
        return transform @ estimates, np.sqrt(np.vecdot(transform @ covariance, transform))

    def compute_column_basis(self, indices: list[int]) -> FloatArray:
        """Return the design columns at `indices` as linear combinations of the rows of `matrix`[1:]."""
        return np.asarray(np.linalg.inv(self._whitening)[:, indices], np.float64)

    def maximize_likelihood(
        self, evaluate: Callable[[FloatArray], Objective], parameter_count: int, outcome_label: str
    ) -> tuple[FloatArray, FloatArray]:
        """Return the `parameter_count` estimates that maximize `evaluate`, and their covariance.

        Under separation, raise InputError with the term that predicts `outcome_label`.
        """
        start = np.zeros(parameter_count)
        # Bound the steps by their effect on the linear predictor of the most extreme row.
        max_value = max(self.matrix.max(), -self.matrix.min())
        tolerance = min(EXACT_TOLERANCE, LARGE_SAMPLE_TOLERANCE / max_value)
        max_step = MAX_UNCHECKED_STEP / max_value
        try:
            optimum = maximize_objective(
                evaluate, start, tolerance, Reason.SEPARATION, max_unchecked_step=max_step
            )
            direction = optimum.coefficients
            if np.linalg.eigvalsh(optimum.objective.information)[0] > _MIN_INFORMATION * self.matrix.shape[1]:
                return optimum.coefficients, optimum.inverse_information
        except ConvergenceError as error:
            direction = error.coefficients
        if not direction.any():  # the information is singular from the start
            direction = np.linalg.eigh(evaluate(start).information)[1][:, 0]
        term = self.columns[np.abs(self._whitening @ direction[-len(self.columns) :]).argmax()].name
        if parameter_count < len(self.matrix):  # only a Cox model, with no intercept, exponentiates
            self._raise_if_overflow(direction)
        raise InputError(
            f"the fit has no finite optimum (separation): in the development set, {term} predicts "
            f"{outcome_label} perfectly for some people. Merge rare levels, transform extreme values, "
            "or remove the term."
        )

    def _raise_if_overflow(self, estimates: FloatArray) -> None:
        """Separation also diverges, so require an outlier in the row with the largest linear predictor."""
        magnitudes = np.abs(estimates @ self.matrix[1:])
        row = magnitudes.argmax()
        distances = np.abs([x[row] for x in self.values] - self.center) / self.scale
        if magnitudes[row] > _OVERFLOW_PREDICTOR and distances.max() > _MIN_OUTLIER_DISTANCE:
            term = self.columns[distances.argmax()].name
            raise InputError(
                f"the hazard ratios overflow: in the development set, {term} has extreme values. Correct "
                "them, or transform the term, as with log(x) or min(x, limit)."
            )

    def _raise_if_any(self, is_invalid: list[bool], problem: str) -> None:
        if any(is_invalid):
            raise InputError(f"the term {self.columns[is_invalid.index(True)].name} {problem}.")


def sum_by_cluster(residuals: FloatArray, clusters: IntArray) -> FloatArray:
    """Sum each row of `residuals` within `clusters`."""
    return np.array([np.bincount(clusters, row) for row in residuals], np.float64)


def _compute_center_and_scale(values: FloatArray) -> tuple[float, float]:
    """Return the median and the median nonzero absolute deviation of a systematic sample of `values`."""
    sample = values[:: len(values) // _SUBSAMPLE_SIZE + 1]
    center = np.median(sample)
    deviations = np.abs(sample[sample != center] - center)
    return center, np.median(deviations) if len(deviations) else np.ptp(values)
