"""Ratings that can be read, but that are not all on one scale."""

from collections.abc import Iterator, Sequence

import numpy as np

from medassay.analyses.readers.gate import reader_claim
from medassay.analyses.readers.result import Difference
from medassay.analyses.readers.study import Ratings, ReaderStudy
from medassay.errors import InputError, Problem
from medassay.phrases import listing
from medassay.stats.arrays import Floats
from medassay.verdicts import Claim

_FEWEST_TO_DOUBT = 30  # ratings; fewer may leave any part of a scale unused
_MOST_COARSE_RATINGS = 7
_CODES_FOR_MISSING = (-9999, -999, -99, -9, -1, 9, 99, 999, 9999)
_TIMES_NARROWER = 8  # a little under the 10 between centimetres and millimetres


def codes_for_missing(ratings: Ratings) -> Iterator[Claim]:
    """Looks for a number such as 999 or -1 that stands apart from the other ratings."""
    given = _given(ratings.values)
    if ratings.kind not in ("score", "number") or ratings.levels or len(given) < _FEWEST_TO_DOUBT:
        return
    for code in {given.min(), given.max()}.intersection(_CODES_FOR_MISSING):
        others = given[given != code]
        if len(np.unique(others)) < 2:
            continue
        is_far = np.abs(others - code).min() >= np.ptp(others)
        is_the_only_negative = ratings.kind == "score" and code < 0 <= others.min()
        if is_far or is_the_only_negative:
            finding = (
                f"The rating {code:g} looks like a code for a case that was not read, because all the others run from "
                f"{others.min():g} to {others.max():g}."
            )
            yield reader_claim("CODE_AMONG_RATINGS", ratings.panel.path, finding)


def unlike_scales(ratings: Ratings, study: ReaderStudy) -> Iterator[Claim]:
    """Looks for a reader who gave, say, 0 to 1 where another gave 0 to 100.

    An AUROC is the same on any scale, so this blocks only where a threshold or an error depends on the scale.
    """
    if ratings.kind not in ("score", "number") or ratings.levels:
        return
    panel = ratings.panel
    given = {(arm, reader): _given(ratings.values[arm, reader]) for arm, reader in np.ndindex(ratings.values.shape[:2])}
    in_use = [own for own in given if len(given[own]) >= _FEWEST_TO_DOUBT and np.ptp(given[own])]
    if len(in_use) < 2:
        return
    narrowest, *_, widest = sorted(in_use, key=lambda own: np.ptp(given[own]))
    # Without the outer tenths, one wild rating makes no scale. With them, nor does a reader who seldom sees a finding.
    for shares in ([0, 1], [0.1, 0.9]):
        narrow, wide = (np.ptp(np.quantile(given[own], shares)) for own in (narrowest, widest))
        if wide <= _TIMES_NARROWER * narrow:
            return

    def in_words(arm: int, reader: int) -> str:
        return f"{panel.name_of(arm, reader)} run from {given[arm, reader].min():g} to {given[arm, reader].max():g}"

    finding = f"The ratings of {in_words(*narrowest)}, but those of {in_words(*widest)}."
    blocks = ratings.kind == "number" or study.options.threshold is not None
    yield reader_claim("UNLIKE_SCALES", panel.path, finding, blocks=blocks)


def refuse_calls_against_scores(ratings: Ratings) -> None:
    """The AUROC of calls is lower than that of the scores behind them, so the arm with scores would seem better."""
    if ratings.kind != "score" or ratings.levels or ratings.n_distinct <= 2:
        return
    for arm, values in zip(ratings.panel.arms, ratings.values, strict=True):
        if len(_given(values)) >= _FEWEST_TO_DOUBT and _n_used(values) == 2:
            cause = f"the arm {arm!r} has only two different ratings, which are calls, but another arm has scores"
            remedy = (
                "Give calls in every arm, or scores in every arm. If the arms do share a scale, list it in `scale`."
            )
            raise InputError(Problem(ratings.panel.path, "", cause, remedy, code="CONFLICTING_VALUES"))


def coarse_ratings(
    ratings: Ratings, readers: Sequence[int], rows: Sequence[Difference], study: ReaderStudy
) -> Iterator[Claim]:
    """Looks for a comparison of AUROCs in which one side has far fewer steps than the other."""
    panel = ratings.panel
    n_used = {
        arm: [_n_used(values[reader]) for reader in readers]
        for arm, values in zip(panel.arms, ratings.values, strict=True)
    }
    findings = []
    for row in rows:
        if not (row.is_primary and row.metric == "auroc"):
            continue
        if row.candidate in study.models:
            findings.append(_coarser_than_a_model([panel.readers[own] for own in readers], n_used[row.baseline]))
            continue
        (fewer, coarse), (more, fine) = sorted((max(n_used[arm]), arm) for arm in (row.baseline, row.candidate))
        if fewer <= _MOST_COARSE_RATINGS and more >= 2 * fewer:
            findings.append(
                f"The readers used up to {more} different ratings in arm “{fine}”, but at most {fewer} in arm "
                f"“{coarse}”, which lowers the AUROC there."
            )
    for finding in filter(None, dict.fromkeys(findings)):
        yield reader_claim("COARSE_RATINGS", panel.path, finding)


def _coarser_than_a_model(readers: Sequence[str], n_used: Sequence[int]) -> str:
    if max(n_used) <= _MOST_COARSE_RATINGS:
        return f"No reader used more than {max(n_used)} different ratings, which lowers the readers' AUROC."
    if callers := [name for name, n in zip(readers, n_used, strict=True) if n <= 2]:
        return f"No more than two different ratings were used by {listing(callers)}, which lowers the AUROC."
    return ""


def _given(values: Floats) -> Floats:
    given: Floats = values[~np.isnan(values)]
    return given


def _n_used(values: Floats) -> int:
    return len(np.unique(_given(values)))
