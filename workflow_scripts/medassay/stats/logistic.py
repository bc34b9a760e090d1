"""Unpenalised logistic regression, with standard errors that allow for several cases per patient."""

import numpy as np

from medassay.notes import Note
from medassay.stats.arrays import Bools, Floats, Ints, sigmoid
from medassay.stats.estimates import Value
from medassay.stats.significance import degrees_of_freedom
from medassay.stats.special import stdtrit

_MAX_STEPS = 200
_LONGEST_STEP = 5.0  # in logits; Newton's step is enormous where every probability is saturated


def last_coefficient(design: Floats, outcome: Bools, patients: Ints, *, offset: Floats, level: float) -> Value:
    """Fits logit P(outcome) = design @ coefficients + offset, and returns the last coefficient.

    Its confidence interval is a jackknife by patient (Bell and McCaffrey 2002). Leaving a patient out moves the fit by
    about u = (H - h)^-1 s, for the Hessian H, and that patient's Hessian h and score s. The variance is the sum of u^2.
    The plain sandwich, with H for H - h, is too small where a few patients have many cases.

    Args:
        design: The design matrix, shape (n_cases, n_coefficients).
        outcome: Whether each case is positive, shape (n_cases,).
        patients: The index of each case's patient, shape (n_cases,).
        offset: A fixed term of each case's logit, shape (n_cases,).
        level: The confidence level, such as 0.95.
    """
    coefficients = _fit(design, outcome, offset)
    if coefficients is None:
        return Value(None, why_undefined="the logistic fit did not converge")
    estimate = float(coefficients[-1])
    n_patients = np.count_nonzero(np.bincount(patients))
    if n_patients < 2:
        return Value(
            estimate, notes=(Note("ONLY_ONE_PATIENT", "No confidence interval is given: there is only one patient."),)
        )

    influence = _influence_on_last_coefficient(design, outcome, patients, _predict(design, coefficients, offset))
    degrees = min(n_patients - 1, degrees_of_freedom(influence))
    error = float(np.sqrt(np.square(influence).sum()))
    margin = float(stdtrit(degrees, (1 + level) / 2) * error)
    return Value(estimate, (estimate - margin, estimate + margin), influence=influence, standard_error=error)


def _influence_on_last_coefficient(design: Floats, outcome: Bools, patients: Ints, logits: Floats) -> Floats:
    """Returns the last entry of u = (H - h)^-1 s for each patient, shape (n_patients,)."""
    residuals, hessian = _residuals_and_hessian(design, outcome, logits)
    patient_scores = np.column_stack([np.bincount(patients, column * residuals) for column in design.T])

    weighted_design = design * (sigmoid(logits) * sigmoid(-logits))[:, None]
    n_patients, n_coefficients = patient_scores.shape
    patient_hessians = np.empty((n_patients, n_coefficients, n_coefficients))
    for j, k in np.ndindex(n_coefficients, n_coefficients):
        patient_hessians[:, j, k] = np.bincount(patients, design[:, j] * weighted_design[:, k])

    # The slack keeps the system solvable where one patient has all the information; their step is then enormous.
    steps = np.linalg.solve((1 + 1e-9) * hessian - patient_hessians, patient_scores[..., None])
    return np.asarray(steps[:, -1, 0], dtype=float)


def _predict(design: Floats, coefficients: Floats, offset: Floats) -> Floats:
    # einsum in place of `@`, here and below: BLAS would make the last bit depend on the number of threads.
    logits: Floats = np.einsum("ij,j->i", design, coefficients) + offset
    return logits


def _residuals_and_hessian(design: Floats, outcome: Bools, logits: Floats) -> tuple[Floats, Floats]:
    """Returns y - p for each case, and X' diag(p (1 - p)) X for the design X."""
    p_positive = sigmoid(logits)
    p_negative = sigmoid(-logits)
    residuals = np.where(outcome, p_negative, -p_positive)
    return residuals, np.einsum("ij,ik,i->jk", design, design, p_positive * p_negative)


def _loss(outcome: Bools, logits: Floats) -> float:
    """Returns the negative log-likelihood."""
    return float(np.logaddexp(0, np.where(outcome, -logits, logits)).sum())


def _fit(design: Floats, outcome: Bools, offset: Floats) -> Floats | None:
    """Returns the maximum-likelihood coefficients by Newton's method, or None if it does not converge."""
    coefficients = np.zeros(design.shape[1])
    logits = offset
    for _ in range(_MAX_STEPS):
        residuals, hessian = _residuals_and_hessian(design, outcome, logits)
        try:
            step = np.linalg.solve(hessian, np.einsum("ij,i->j", design, residuals))
        except np.linalg.LinAlgError:
            return None
        change_in_logits = _predict(design, step, np.zeros(1))
        if np.abs(change_in_logits).max() < 1e-7:
            return coefficients + step
        coefficients = coefficients + _share_of_step(outcome, logits, change_in_logits) * step
        logits = _predict(design, coefficients, offset)
    return None


def _share_of_step(outcome: Bools, logits: Floats, change_in_logits: Floats) -> float:
    """Returns how much of Newton's step to take: it is capped, and then halved until the loss does not rise."""
    longest_change = max(_LONGEST_STEP, np.abs(logits).max())
    share: float = min(1.0, longest_change / np.abs(change_in_logits).max())
    highest_loss = _loss(outcome, logits) * (1 + 1e-12)
    while share > 1e-15 and _loss(outcome, logits + share * change_in_logits) > highest_loss:
        share /= 2
    return share
