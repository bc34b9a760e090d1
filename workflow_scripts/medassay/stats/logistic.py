"""Unpenalised logistic regression, with standard errors that allow for several cases a patient."""

import numpy as np
from scipy.special import stdtrit

from medassay.stats.arrays import Bools, Floats, Ints, sigmoid
from medassay.stats.estimates import Value

_MOST_STEPS = 200
_LONGEST_STEP = 5.0  # in logits; Newton's step is enormous where every probability is saturated


def last_coefficient(design: Floats, outcome: Bools, patients: Ints, *, offset: Floats, level: float) -> Value:
    """The coefficient of the design's last column, with a patient-clustered sandwich interval.

    Variance = G / (G - 1) * H^-1 (sum over patients of s s') H^-1, for G patients, the Hessian H and each patient's
    summed score s (Liang and Zeger 1986). The interval uses Student's t with G - 1 degrees of freedom.
    """
    coefficients = _fit(design, outcome, offset)
    if coefficients is None:
        return Value(None, note="the logistic fit did not converge")
    point = float(coefficients[-1])
    residuals, hessian = _residuals_and_hessian(design, outcome, _predict(design, coefficients, offset))
    influence = np.einsum("ij,j,i->i", design, np.linalg.inv(hessian)[-1], residuals)
    n_patients = len(np.unique(patients))
    if n_patients < 2:
        return Value(point, note="No interval: there is only one patient.")
    variance = np.square(np.bincount(patients, influence)).sum() * n_patients / (n_patients - 1)
    margin = float(stdtrit(n_patients - 1, (1 + level) / 2) * np.sqrt(variance))
    return Value(point, (point - margin, point + margin), influence=np.bincount(patients, influence))


def _predict(design: Floats, coefficients: Floats, offset: Floats) -> Floats:
    # einsum in place of `@`, here and below: BLAS would make the last bit depend on the number of threads.
    logits: Floats = np.einsum("ij,j->i", design, coefficients) + offset
    return logits


def _residuals_and_hessian(design: Floats, outcome: Bools, logits: Floats) -> tuple[Floats, Floats]:
    yes, no = sigmoid(logits), sigmoid(-logits)
    return np.where(outcome, no, -yes), np.einsum("ij,ik,i->jk", design, design, yes * no)


def _loss(outcome: Bools, logits: Floats) -> float:
    return float(np.logaddexp(0, np.where(outcome, -logits, logits)).sum())


def _fit(design: Floats, outcome: Bools, offset: Floats) -> Floats | None:
    coefficients, logits = np.zeros(design.shape[1]), offset
    for _ in range(_MOST_STEPS):
        residuals, hessian = _residuals_and_hessian(design, outcome, logits)
        try:
            step = np.linalg.solve(hessian, np.einsum("ij,i->j", design, residuals))
        except np.linalg.LinAlgError:
            return None
        change = _predict(design, step, np.zeros(1))
        if np.abs(change).max() < 1e-7:
            return coefficients + step
        size = min(1.0, max(_LONGEST_STEP, np.abs(logits).max()) / np.abs(change).max())
        ceiling = _loss(outcome, logits) * (1 + 1e-12)
        while size > 1e-15 and _loss(outcome, logits + size * change) > ceiling:
            size /= 2
        coefficients = coefficients + size * step
        logits = _predict(design, coefficients, offset)
    return None
