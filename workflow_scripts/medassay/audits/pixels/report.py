"""The pixel audit's pairs, and the headline without them."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from medassay.audits.pixels.header_gate import PATIENT_IDS, UIDS, what_was_compared
from medassay.cohort.factors import DUPLICATE_FACTOR
from medassay.cohort.partitions import split_order
from medassay.phrases import count, sentences, series
from medassay.report.blocks import Block, Comparison, Folded, Gallery, Section, Text
from medassay.report.parts import NEW_PARAGRAPH, Methods, ReportPart
from medassay.report.results import Results
from medassay.report.tables import estimate_table
from medassay.stats.labels import split_name

_UNFOLDED_PAIRS = 8
_SUBGROUPS = {
    "all": "All",
    f"{DUPLICATE_FACTOR}=no": "Without duplicates",
    f"{DUPLICATE_FACTOR}=yes": "Duplicates only",
}
# These follow `signatures.py` and `neighbours.py`, which the report does not import because they are slow to load.
_DEFINITIONS = (
    "Two images were exact duplicates if all their pixel values were the same.",
    "To find near-duplicates, such as an image that was resized or saved again, each image was reduced to 28 by 28 "
    "grey pixels (a volume to 16 by 16 by 16), and images were compared by the Pearson correlation of these pixels.",
)
_FURTHER_RULES = (
    "The search for both kinds of duplicate was repeated after flipping each image and turning it by right angles.",
    "Further details are given in the medassay manual (page “Gates”, section “How images are compared”).",
)


class PixelsReport(ReportPart):
    check_names: ClassVar[Mapping[str, str]] = {
        "DUPLICATE_IMAGES": "duplicate images in different data sets",
        "NEAR_DUPLICATE_IMAGES": "near-duplicate images in different data sets",
        PATIENT_IDS: "patient ids in the DICOM headers, where they are missing or replaced by a placeholder",
        UIDS: "study, series and image identifiers in the DICOM headers, where they are missing or replaced by a "
        "placeholder",
    }

    def study_sections(self, results: Results) -> list[Section]:
        return [Section("Duplicate images", _duplicates(results))]

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        evidence = results.pixels
        if not evidence.get("n_images"):
            return {}
        pairs = evidence["pairs"]
        found = "No duplicates or near-duplicates were found."
        if pairs:
            found = f"The search found {_pairs_found(sum(pair['exact'] for pair in pairs), len(pairs))}."
            once = "Only an image's closest match in each data set was counted, so it gave at most one pair per set."
            is_repeated = len({(pair["images"][0]["split"], pair["images"][0]["id"]) for pair in pairs}) < len(pairs)
            found = sentences(found, once if is_repeated else "", _turned_pairs(pairs))
        searched = _searched(evidence)
        definitions = [*_DEFINITIONS, *_conditions(evidence.get("shares", [])), *_FURTHER_RULES]
        return {Methods.AUDITS: [*_headers(results), NEW_PARAGRAPH, searched, *definitions, found]}


def _searched(evidence: Mapping[str, Any]) -> str:
    sizes = evidence.get("split_sizes", {})
    splits = sorted(sizes, key=split_order)
    images = count(evidence["n_images"], "image")
    scope = f"The {images} that were available" if evidence.get("not_checked") else f"All {images}"
    if splits:
        scope += f" ({series([f'{sizes[split]:,} in the {split_name(split)}' for split in splits])})"
    direction = "Each evaluated image was looked up in the data sets that precede its own (training, validation, test)."
    if splits == ["train", "test"]:
        direction = "Each test image was looked up in the training set."
    elif splits == ["train", "val", "test"]:
        direction = (
            "Each test image was looked up in the other two sets, and each validation image in the training set."
        )
    return f"{scope} were searched for duplicates. {direction}"


def _conditions(shares: Sequence[float]) -> list[str]:
    if not shares:
        return ["With so few images to compare, a near-duplicate had to have a correlation of at least 0.999."]
    lowest, highest = f"{100 * min(shares):.2g}%", f"{100 * max(shares):.2g}%"
    share = highest if lowest == highest else f"{lowest} to {highest} (depending on the pair of data sets)"
    statements = [
        "Images of different patients can also look alike, so a near-duplicate had to meet two conditions.",
        "First, the correlation had to be at least 0.95.",
        "Second, the match had to stand out. The distance between two images was defined as 1 minus their "
        f"correlation, and an image's distance to its match had to be at most {share} of its distance to the tenth "
        "most similar image in the data set of the match.",
    ]
    if lowest != "10%":
        statements.append(
            "This cut-off is normally 10%, and was lowered automatically because unrelated images in these data were "
            "so alike that chance matches were expected."
        )
    return statements


def _headers(results: Results) -> list[str]:
    headers = results.pixels.get("headers")
    if not headers:
        return []
    gaps = [results.split_gate.not_checked.get(code, "") for code in (PATIENT_IDS, UIDS)]
    return [statement for statement in (what_was_compared(headers), *gaps) if statement]


def _pairs_found(n_exact: int, n_pairs: int) -> str:
    return f"{count(n_exact, 'pair')} of exact duplicates and {count(n_pairs - n_exact, 'pair')} of near-duplicates"


def _turned_pairs(pairs: Sequence[Mapping[str, Any]]) -> str:
    n_turned = sum(bool(pair.get("turn")) for pair in pairs)
    return f"In {count(n_turned, 'pair')}, one image was flipped or turned." if n_turned else ""


def _duplicates(results: Results) -> list[Block]:
    pairs = results.pixels.get("pairs")
    if not pairs:
        return []
    n_exact, n_conflicts = sum(pair["exact"] for pair in pairs), sum(bool(pair["labels_conflict"]) for pair in pairs)
    show_names = results.show_ids or results.pixels["public_names"]
    shown = [
        _comparison(pair, thumbnails, show_names=show_names)
        for pair, thumbnails in zip(pairs, results.pixels["images"], strict=False)  # only the first pairs have any
    ]
    summary = sentences(
        f"The search across data sets found {_pairs_found(n_exact, len(pairs))}.",
        _turned_pairs(pairs),
        f"In {count(n_conflicts, 'pair')}, the two images have different labels." if n_conflicts else "",
        f"Only the first {len(shown):,} are shown." if len(shown) < len(pairs) else "",
        "The file qc/split_leakage.json lists every pair.",
    )
    caption = (
        "Pairs of duplicate images in different data sets. Exact duplicates come first, and within each kind, pairs "
        "with different labels come first. A volume is shown as its middle slice in each of three planes."
    )
    if _turned_pairs(pairs):
        caption += " A flip or turn says how the first image of a pair differs from the second."
    blocks: list[Block] = [Text(summary), *_with_and_without(results), Gallery(caption, shown[:_UNFOLDED_PAIRS])]
    if rest := shown[_UNFOLDED_PAIRS:]:
        blocks.append(Folded(count(len(rest), "further pair"), [Gallery("", rest)]))
    return blocks


def _with_and_without(results: Results) -> list[Block]:
    if not (results.cohort and results.headline and results.measured):
        return []
    split, columns = results.first_split, [results.headline, *results.task.benchmark_metrics]
    rows = (
        ([model.name, name], [model.find(split, target, metric, subgroup) for target, metric in columns])
        for model in results.measured
        for subgroup, name in _SUBGROUPS.items()
    )
    caption = (
        f"The main result in the {split_name(split)}, with and without the cases that have a duplicate or "
        f"near-duplicate in another data set. Brackets give {results.intervals}."
    )
    return [estimate_table(caption, ["Model", "Images"], rows, counts=results.counts)]


def _comparison(pair: dict[str, Any], thumbnails: list[str], *, show_names: bool) -> Comparison:
    sides = []
    for thumbnail, image in zip(thumbnails, pair["images"], strict=True):
        name = image["id"] if image["id"].startswith(f"{image['split']} ") else f"{image['split']}: {image['id']}"
        sides.append((thumbnail, name if show_names else image["split"], image["label"]))
    title = "Identical" if pair["exact"] else f"Correlation {min(pair['correlation'], 0.9999):.4f}"
    if turn := pair.get("turn"):
        title += f", but {turn}" if pair["exact"] else f", {turn}"
    return Comparison(title, "Labels differ" if pair["labels_conflict"] else "", sides)


REPORT = PixelsReport()
