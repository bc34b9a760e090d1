"""Words the leakage audit's verdicts on pixels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from medassay.cohort.partitions import split_order
from medassay.phrases import count, listing, sentences, series
from medassay.stats.labels import split_name
from medassay.verdicts import MAJOR, MINOR, Claim, GateResult

_DUPLICATES = "DUPLICATE_IMAGES"
_NEAR_DUPLICATES = "NEAR_DUPLICATE_IMAGES"
CODES = (_DUPLICATES, _NEAR_DUPLICATES)
_MOST_EXAMPLES = 10

Pairs = Sequence[Mapping[str, Any]]  # as `audit_pixels` lists them


def with_pixel_verdicts(split: GateResult, evidence: Mapping[str, Any], *, published: bool) -> GateResult:
    """Returns the split gate's result with the verdicts on copies and near-copies added.

    Args:
        split: The result of comparing the ids.
        evidence: What `audit_pixels` returned.
        published: Whether the split is a published one. Its copies are then Minor, since its users cannot fix it, and
            their results must stay comparable.
    """
    claims = list(split.claims)
    if copies := [pair for pair in evidence["pairs"] if pair["exact"]]:
        claims.append(_duplicates_claim(copies, evidence, published=published))
    if near_copies := [pair for pair in evidence["pairs"] if not pair["exact"]]:
        claims.append(_near_duplicates_claim(near_copies, evidence))

    not_checked = {code: reason for code, reason in split.not_checked.items() if code not in CODES}
    if evidence["not_checked"]:
        not_checked |= dict.fromkeys(CODES, evidence["not_checked"])
    basis = split.basis
    if evidence["n_images"]:
        basis = sentences(basis, f"The search for duplicates covered {count(evidence['n_images'], 'image')}.")
    facts = {**split.facts, "duplicates": evidence["pairs"]}
    return replace(split, claims=claims, basis=basis, not_checked=not_checked, facts=facts)


def _duplicates_claim(pairs: Pairs, evidence: Mapping[str, Any], *, published: bool) -> Claim:
    finding = _finding(pairs, "identical", evidence["n_with_copy"], evidence["split_sizes"])
    why = "An image that was used in training tests the memory of the model, not its performance on new patients."
    if published:
        severity = MINOR
        remedy = "This is a published split, so keep it, but also report the main result without the duplicates."
    else:
        severity = MAJOR
        remedy = "Keep each image in one data set only, then retrain the model and repeat its predictions."
    return Claim(_DUPLICATES, severity, _where(pairs), finding, why, remedy, _examples(pairs))


def _near_duplicates_claim(pairs: Pairs, evidence: Mapping[str, Any]) -> Claim:
    finding = _finding(pairs, "nearly identical", evidence["n_with_near_copy"], evidence["split_sizes"])
    if n_exact := sum(pair["exact"] for pair in evidence["pairs"]):
        finding += f" These counts do not include the {count(n_exact, 'identical pair')}."
    why = "Near-duplicates usually come from the same patient, or are the same image saved twice."
    remedy = "Inspect the pairs, and also report the main result without them."
    return Claim(_NEAR_DUPLICATES, MINOR, _where(pairs), finding, why, remedy, _examples(pairs))


def _finding(pairs: Pairs, likeness: str, n_affected: Mapping[str, int], split_sizes: Mapping[str, int]) -> str:
    """Says how many images of each split are affected, starting with the test set."""
    parts = []
    for split in sorted(n_affected, key=lambda split: (split != "test", split_order(split))):
        others = {pair["images"][1]["split"] for pair in pairs if pair["images"][0]["split"] == split}
        other_sets = series([f"the {split_name(other)}" for other in sorted(others, key=split_order)], "or")
        parts.append(
            f"In the {split_name(split)}, {n_affected[split]:,} of {count(split_sizes[split], 'image')} "
            f"{'is' if n_affected[split] == 1 else 'are'} {likeness} to an image in {other_sets}."
        )
    if turns := Counter(pair["turn"] for pair in pairs if pair["turn"]):
        parts.append(_in_some_pairs(turns.total(), len(pairs), f"the copy is {_in_brief(turns)}"))
    if n_conflicts := sum(bool(pair["labels_conflict"]) for pair in pairs):
        parts.append(_in_some_pairs(n_conflicts, len(pairs), "the two images have different labels"))
    return sentences(*parts)


def _in_brief(turns: Counter[str]) -> str:
    (commonest, n_pairs), *others = turns.most_common()
    if not others:
        return commonest
    if n_pairs > others[0][1]:
        return f"flipped or turned (most often {commonest})"
    return f"flipped or turned (for example, {commonest})"


def _in_some_pairs(n_such: int, n_pairs: int, statement: str) -> str:
    if n_pairs == 1:
        return f"{statement[0].upper()}{statement[1:]}."
    if n_such == n_pairs:
        return f"In every such pair, {statement}."
    return (
        f"Over all data sets, there {'is' if n_such == 1 else 'are'} {count(n_such, 'such pair')} in which {statement}."
    )


def _examples(pairs: Pairs) -> str:
    names = listing((_both(pair, "id", " and ") for pair in pairs), most=_MOST_EXAMPLES, separator="; ")
    return f"The two images are {names}." if len(pairs) == 1 else f"The pairs are {names}."


def _where(pairs: Pairs) -> str:
    n_pairs = Counter(_both(pair, "split", " and ") for pair in pairs)
    return "; ".join(f"{splits}: {count(n, 'pair')}" for splits, n in n_pairs.most_common())


def _both(pair: Mapping[str, Any], key: str, separator: str) -> str:
    return separator.join(image[key] for image in pair["images"])
