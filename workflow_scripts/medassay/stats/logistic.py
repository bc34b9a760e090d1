"""Unpenalised logistic regression, with standard errors that allow for several cases per patient."""

from itertools import combinations, combinations_with_replacement

import numpy as np

from medassay.notes import Note
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.estimates import Value
from medassay.stats.significance import degrees_of_freedom
from medassay.stats.special import stdtrit

_MAX_STEPS = 200
_LONGEST_STEP = 5.0  # in logits; Newton's step is enormous where every probability is saturated
# Over a change of d in a logit, p (1 - p) grows by at most exp(d). So Newton's step lowers the loss for certain as
# long as exp(d) - d - 1 < d^2, which holds up to 1.79.
_SAFE_STEP = 1.5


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
    design = np.asfortranarray(design)  # the work goes column by column
    coefficients = _fit(design, outcome, offset)
    if coefficients is None:
        return Value(None, why_undefined="the logistic fit did not converge")
    estimate = float(coefficients[-1])
    n_patients = np.count_nonzero(np.bincount(patients))
    if n_patients < 2:
        return Value(
            estimate, notes=(Note("ONLY_ONE_PATIENT", "No confidence interval is given: there is only one patient."),)
        )

    logits = _predict(design, coefficients, offset)
    influence = _influence_on_last_coefficient(design, outcome, patients, logits)
    degrees = min(n_patients - 1, degrees_of_freedom(influence))
    error = float(np.sqrt(np.square(influence).sum()))
    margin = float(stdtrit(degrees, (1 + level) / 2) * error)
    return Value(estimate, (estimate - margin, estimate + margin), influence=influence, standard_error=error)


def _influence_on_last_coefficient(design: Floats, outcome: Bools, patients: Ints, logits: Floats) -> Floats:
    """Returns the last entry of u = (H - h)^-1 s for each patient, shape (n_patients,)."""
    residuals, variances = _residuals_and_variances(outcome, logits)
    patient_scores = np.array([np.bincount(patients, column * residuals) for column in design.T], dtype=float)
    n_coefficients, n_patients = patient_scores.shape

    # The slack keeps the system solvable where one patient has all the information; their step is then enormous.
    hessian = (1 + 1e-9) * _hessian(design, variances)
    without_patient = np.empty((n_coefficients, n_coefficients, n_patients))
    for j, k in combinations_with_replacement(range(n_coefficients), 2):
        of_patient = np.bincount(patients, design[:, j] * design[:, k] * variances)
        without_patient[j, k] = without_patient[k, j] = hessian[j, k] - of_patient
    return _last_unknown(without_patient, patient_scores)


def _last_unknown(matrices: Floats, targets: Floats) -> Floats:
    """Solves many small positive definite systems at once by Gaussian elimination, which overwrites the arguments.

    Args:
        matrices: Shape (n_unknowns, n_unknowns, n_systems).
        targets: The right-hand sides, shape (n_unknowns, n_systems).
    """
    for pivot, row in combinations(range(len(targets)), 2):
        factor = matrices[row, pivot] / matrices[pivot, pivot]
        matrices[row] -= factor * matrices[pivot]
        targets[row] -= factor * targets[pivot]
    last: Floats = targets[-1] / matrices[-1, -1]
    return last


def _predict(design: Floats, coefficients: Floats, offset: Floats) -> Floats:
    # einsum in place of `@`, here and below: BLAS would make the last bit depend on the number of threads.
    logits: Floats = np.einsum("ij,j->i", design, coefficients) + offset
    return logits


def _residuals_and_variances(outcome: Bools, logits: Floats) -> tuple[Floats, Floats]:
    """Returns y - p and p (1 - p) for each case. Both are precise where p is near 0 or 1, and nothing overflows."""
    smaller_odds = np.exp(-np.abs(logits))
    p_likelier = 1 / (1 + smaller_odds)
    p_other = smaller_odds * p_likelier
    p_of_the_unobserved = np.where(outcome == (logits >= 0), p_other, p_likelier)
    return np.where(outcome, p_of_the_unobserved, -p_of_the_unobserved), p_likelier * p_other


def _hessian(design: Floats, variances: Floats) -> Floats:
    """Returns X' diag(variances) X for the design X."""
    return np.array([np.einsum("ij,i->j", design, column * variances) for column in design.T])


def _loss(outcome: Bools, logits: Floats) -> float:
    """Returns the negative log-likelihood."""
    against = np.where(outcome, -logits, logits)
    # log(1 + exp(against)), which `np.logaddexp` computes several times more slowly.
    return float((np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))).sum())


def _fit(design: Floats, outcome: Bools, offset: Floats) -> Floats | None:
    """Returns the maximum-likelihood coefficients by Newton's method, or None if it does not converge."""
    coefficients = np.zeros(design.shape[1])
    logits = offset
    for _ in range(_MAX_STEPS):
        residuals, variances = _residuals_and_variances(outcome, logits)
        try:
            step = np.linalg.solve(_hessian(design, variances), np.einsum("ij,i->j", design, residuals))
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
    largest_change = np.abs(change_in_logits).max()
    if largest_change <= _SAFE_STEP:
        return 1.0
    share: float = min(1.0, max(_LONGEST_STEP, np.abs(logits).max()) / largest_change)
    highest_loss = _loss(outcome, logits) * (1 + 1e-12)
    while share > 1e-15 and _loss(outcome, logits + share * change_in_logits) > highest_loss:
        share /= 2
    return share
