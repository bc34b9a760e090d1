"""Words the leakage audit's verdicts on how ids are written."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from medassay.audits.split.id_patterns import of_unusual_length, unusual_ids
from medassay.audits.split.look_alikes import FormGap, PatientMatcher, Suspicion
from medassay.cohort.all_cases import Placement
from medassay.cohort.ids import unwrapped
from medassay.phrases import count, listing, quoted, series
from medassay.stats.labels import split_name
from medassay.verdicts import MAJOR, MINOR, Claim

POSSIBLE_OVERLAP = "POSSIBLE_PATIENT_OVERLAP"
FORMS_DIFFER = "ID_FORMS_DIFFER"
UNUSUAL_ID = "UNUSUAL_ID"
TRAINED_ON = "trained_on"  # the split of the placements in a model's `trained_on` list

_WHY = "If these are the same patients, the results look better than they really are. The ids alone cannot settle this."
_MOST_EXAMPLES = 10

Pair = tuple[Placement, Placement]


def look_alike_claims(
    suspicions: Iterable[Suspicion], gaps: Sequence[FormGap], *, patient_level: bool, list_name: str = ""
) -> list[Claim]:
    """Returns the gravest verdict that the look-alike ids across partitions call for, or none.

    Args:
        patient_level: Whether the ids name patients. Look-alikes among other ids are never Major.
        list_name: The words for a `trained_on` list, where that is one of the sides.
    """
    likely, doubtful = _distinct_pairs(suspicions, patient_level=patient_level)
    if likely:
        finding = (
            f"The same patient may be in {_sides(likely, list_name)}: in {count(len(likely), 'pair')} of ids, the only "
            "difference is a prefix, a suffix or the spelling of the site."
        )
        remedy = (
            "Write each id and site consistently, and run again. If they are different people, waive "
            f"{POSSIBLE_OVERLAP} and give the reason."
        )
        return [Claim(POSSIBLE_OVERLAP, MAJOR, _rows(likely), finding, _WHY, remedy, _examples(likely))]
    if doubtful:
        finding = (
            f"It is unclear whether {_sides(doubtful, list_name)} share patients: in {count(len(doubtful), 'pair')} "
            "of ids, the two are the same apart from an added prefix or suffix, or the name given to the site."
        )
        return [_forms_differ_claim(doubtful, finding)]
    if gaps:
        finding = (
            f"The ids in {_sides(gaps, list_name)} are written in different formats, so a patient who is in more than "
            "one of them would not be recognised."
        )
        return [_forms_differ_claim(gaps, finding)]
    return []


def unusual_id_claims(placements: Sequence[Placement], matcher: PatientMatcher, scope: str) -> list[Claim]:
    """Returns the verdicts on ids that break the others' pattern, and on second spellings within one partition."""
    claims = []
    if not matcher.ids_are_uniform:
        claims += _off_pattern_claims(placements, matcher)
    if scope == "site" or not matcher.ids_are_uniform:
        claims += _second_spelling_claims(placements, matcher, scope)
    return claims


def _distinct_pairs(suspicions: Iterable[Suspicion], *, patient_level: bool) -> tuple[list[Pair], list[Pair]]:
    """Returns the likely pairs and the doubtful ones, each pair of patients once."""
    likely: dict[frozenset[str], Pair] = {}
    doubtful: dict[frozenset[str], Pair] = {}
    for first, second, is_likely in suspicions:
        patients = frozenset((first.patient.identity("site"), second.patient.identity("site")))
        if is_likely and patient_level:
            likely.setdefault(patients, (first, second))
        else:
            doubtful.setdefault(patients, (first, second))
    return list(likely.values()), list(doubtful.values())


def _forms_differ_claim(pairs: Sequence[Pair], finding: str) -> Claim:
    remedy = "Write the ids in one format throughout. If the data come from different hospitals, add a `site` column."
    return Claim(FORMS_DIFFER, MINOR, _rows(pairs), finding, _WHY, remedy, _examples(pairs))


def _off_pattern_rows(placements: Sequence[Placement], matcher: PatientMatcher) -> list[Placement]:
    """Returns the first row of each id that breaks the others' pattern."""
    if matcher.ids_are_numbered_alike and all(row.patient.spelling.casefold() == row.patient.key for row in placements):
        # Such ids have one pattern, so only a length can stand out. That is much the quicker thing to look for.
        first_row = {row.patient.key: row for row in reversed(placements)}
        return [first_row[key] for key in of_unusual_length(list(first_row))]
    first_row = {unwrapped(row.patient.spelling).casefold(): row for row in reversed(placements)}
    return [first_row[spelling] for spelling in unusual_ids(list(first_row))]


def _off_pattern_claims(placements: Sequence[Placement], matcher: PatientMatcher) -> list[Claim]:
    rows = _off_pattern_rows(placements, matcher)
    if not rows:
        return []
    finding = f"{count(len(rows), 'patient id does', 'patient ids do')} not follow the pattern of the other ids."
    why = "An id that was mistyped, or that a spreadsheet turned into a date, no longer matches its patient."
    return [_unusual_id_claim(rows, finding, why)]


def _second_spelling_claims(placements: Sequence[Placement], matcher: PatientMatcher, scope: str) -> list[Claim]:
    spellings: dict[tuple[str, str], dict[str, Placement]] = defaultdict(dict)  # by person and split
    for row in matcher.with_repeated_id(placements):
        spellings[matcher.person(row.patient, scope), row.split].setdefault(row.patient.identity(scope), row)
    respelled = [rows.values() for rows in spellings.values() if len(rows) > 1]
    if not respelled:
        return []
    finding = f"{count(len(respelled), 'patient seems', 'patients seem')} to have two ids within the same data set."
    why = "Each spelling is counted as a separate patient, which makes the confidence intervals too narrow."
    return [_unusual_id_claim([row for rows in respelled for row in rows], finding, why)]


def _unusual_id_claim(rows: Sequence[Placement], finding: str, why: str) -> Claim:
    where = listing((row.where for row in rows), most=3, separator="; ")
    examples = f"{quoted((row.patient.spelling for row in rows), most=_MOST_EXAMPLES)}."
    return Claim(UNUSUAL_ID, MINOR, where, finding, why, "Check these ids against their source.", examples)


def _sides(pairs: Sequence[Pair], list_name: str) -> str:
    """Names the partitions that the pairs are in."""
    names = []
    for split in sorted({row.split for pair in pairs for row in pair}):
        if list_name and split == TRAINED_ON:
            names.append(list_name)
        else:
            names.append(f"the {split_name(split)}")
    return series(names)


def _rows(pairs: Sequence[Pair]) -> str:
    rows = (f"{first.where} ({first.split}) and {second.where} ({second.split})" for first, second in pairs)
    return listing(rows, most=3, separator="; ")


def _examples(pairs: Sequence[Pair]) -> str:
    examples = (f"{_described(first, second)} and {_described(second, first)}" for first, second in pairs)
    return f"{listing(examples, most=_MOST_EXAMPLES, separator='; ')}."


def _described(row: Placement, other: Placement) -> str:
    """Gives a placement's id and split, and its site where that is not the other placement's."""
    patient = row.patient
    if patient.site and patient.site != other.patient.site:
        return f"{patient.spelling!r} at {patient.site!r} in {row.split}"
    return f"{patient.spelling!r} in {row.split}"
