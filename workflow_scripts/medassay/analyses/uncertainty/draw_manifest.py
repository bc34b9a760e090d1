"""What a set of ensemble members, dropout passes or Laplace samples bears out of its method, for any task."""

from medassay.analyses.uncertainty.options import Ensemble, McDropout, Sampled
from medassay.analyses.uncertainty.result import MethodResult
from medassay.notes import Note
from medassay.phrases import count
from medassay.settings import Assessment, refuse_setting

_LAPLACE_ALL_SAME = Note("SAMPLES_ALL_SAME", "The Laplace samples are all the same, so they show no uncertainty.")


def declare_draws(
    settings: Assessment, method: str, options: Sampled, *, n_draws: int, n_distinct: int
) -> MethodResult:
    """Returns a result without numbers, which has the method's part of the manifest.

    Args:
        method: Its key in the config, such as `ensemble`.
        n_distinct: The number of draws that repeat no earlier one.
    """
    note = Note(
        "DRAWS_READ",
        "The files of `{method}` hold {sets} of predictions ({n_distinct:,} distinct).",
        method=method,
        sets=count(n_draws, "set"),
        n_distinct=n_distinct,
    )
    result = MethodResult(is_point_prediction=n_distinct < 2, notes=[note])
    if isinstance(options, Ensemble):
        n_seeds = _count_seeds(settings, options, n_draws)
        result.methods = ["deep_ensemble"]
        result.manifest = {"ensemble_members": n_draws, "ensemble_independent": n_distinct == n_seeds == n_draws}
        result.findings["ENSEMBLE_NOT_INDEPENDENT"] = (
            f"The ensemble has {count(n_draws, 'member')}, {count(n_seeds, 'seed')} and "
            f"{count(n_distinct, 'distinct output')}."
        )
    elif isinstance(options, McDropout):
        result.methods = ["mc_dropout"]
        result.manifest = {"mc_dropout_active_at_inference": options.active and n_distinct > 1}
    elif n_distinct > 1:
        result.methods = ["bayesian"]
    else:
        result.warnings.append(_LAPLACE_ALL_SAME)
    return result


def _count_seeds(settings: Assessment, options: Ensemble, n_members: int) -> int:
    """Counts the distinct seeds. Where none are stated, each member is taken to have its own."""
    if not options.is_stated("seeds"):
        return n_members
    if len(options.seeds) != n_members:
        cause = f"there are {len(options.seeds)} `seeds` for {count(n_members, 'member')}"
        raise refuse_setting(settings, "uncertainty", cause, "List one seed for each member.", code="INVALID_SETTING")
    return len(set(options.seeds))
