"""Checks of a model's marks for mistakes that would give a plausible but wrong number."""

import numpy as np

from medassay.cohort.join import repeated_rows
from medassay.notes import Note
from medassay.phrases import count, listing
from medassay.tasks.detection.marks import Marks
from medassay.tasks.detection.tables import NO_LESION, Entries

# Coordinates that all end within the first are fractions of the image. Those that reach beyond the second are pixels.
_FARTHEST_FRACTION = 1.5
_NEAREST_PIXELS = 10


def refuse_wrong_lesion_ids(entries: Entries, marks: Marks, lesions: Marks) -> None:
    """Refuses marks that come matched if they name an unknown lesion, or the same lesion twice.

    Args:
        entries: One file's rows.
        marks: The same rows as a table, in the file's order.
        lesions: The reference's lesions.
    """
    table = entries.file.table
    lesion_of_row = {}
    for row, case, lesion_id in zip(entries.rows, marks.cases.tolist(), marks.keys, strict=True):
        if lesion_id != NO_LESION:
            lesion_of_row[row] = (case, lesion_id)

    known = set(zip(lesions.cases.tolist(), lesions.keys, strict=True))
    if unknown_rows := [row for row, lesion in lesion_of_row.items() if lesion not in known]:
        cause = f"{count(len(unknown_rows), 'mark names', 'marks name')} a lesion that its case does not have"
        remedy = "Use the lesion ids of the reference, and 0 or a blank for a false positive."
        raise table.refuse(cause, remedy, rows=unknown_rows, code="UNKNOWN_ID")
    if repeats := repeated_rows(lesion_of_row.values()):
        matched_rows = list(lesion_of_row)
        rows = [matched_rows[position] for position in repeats[0]]
        remedy = (
            "Keep one rating per lesion. For a table of several readers, give each model a `where`, as in {reader: 1}."
        )
        raise table.refuse("a lesion has more than one rating", remedy, rows=rows, code="DUPLICATE_ID")


def refuse_mixed_units(entries: Entries, marks: Marks, lesions: Marks) -> None:
    """Refuses a file's boxes if they are in fractions of the image and the lesions in pixels, or the reverse.

    Args:
        entries: One file's rows.
        marks: The same rows as a table.
        lesions: The reference's lesions.
    """
    are_boxes = not np.isnan(marks.start).any()
    if not len(lesions) or not are_boxes:
        return
    nearer, farther = sorted([_extent(marks), _extent(lesions)])
    has_fractional_sides = (marks.size % 1).any()
    if nearer <= _FARTHEST_FRACTION and farther > _NEAREST_PIXELS and has_fractional_sides:
        cause = (
            "the marks and the reference seem to use different units, one fractions of the image and the other pixels"
        )
        raise entries.file.table.refuse(cause, "Give both in the same unit.", code="MIXED_UNITS")


def are_fractions(marks: Marks) -> bool:
    """Returns whether all `marks` lie so near the origin that their coordinates must be fractions of the image."""
    return not len(marks) or _extent(marks) <= _FARTHEST_FRACTION


def warn_of_copies(marks: Marks) -> list[Note]:
    """Returns a warning if some `marks` are exact copies of others.

    A sampler that pads the last batch writes some images' marks twice, and each copy counts as a false positive.
    """
    if not marks.n_axes:  # without coordinates, two false positives with one rating need not be copies
        return []
    groups = repeated_rows(zip(marks.identities(), marks.values.tolist(), strict=True))
    rows = sorted(int(marks.rows[position]) for group in groups for position in group[1:])
    if not rows:
        return []
    warning = Note(
        "REPEATED_MARKS",
        "{copies} of another ({rows}). A copy can count as a false positive, so remove the copies from the file.",
        copies=count(len(rows), "mark is an exact copy", "marks are exact copies"),
        rows=f"row {listing(rows)}" if len(rows) == 1 else f"rows {listing(rows)}",
    )
    return [warning]


def _extent(marks: Marks) -> float:
    """Returns a bound on how far from the origin any of the marks reaches."""
    return float(np.abs(marks.centre).max() + np.nan_to_num(marks.size).max() / 2)
