"""What the report says of how the masks were read: what matched what, contours, and other grids."""

from medassay.evaluation.task import MATCHES
from medassay.phrases import series
from medassay.report.blocks import Block, Cell, Folded, Table
from medassay.report.results import ModelResults, Results
from medassay.tasks.segmentation.options import MaskReadingKeys

_MISSING = {
    "empty": "A structure that was not named in the files of a case was treated as empty in that case.",
    "not_annotated": "If the reference standard of a case had no contour of a structure, the structure was regarded as "
    "not annotated, and that case was left out of its results. A structure that was not named in a prediction was "
    "treated as missed.",
}


def tables_of_matches(results: Results, split: str) -> list[Block]:
    """Returns a folded table for each model that was matched by name. They cover every split, and go with the first."""
    blocks: list[Block] = []
    for model in results.measured:
        if MATCHES in model.about and split == results.first_split:
            header, *rows = model.about[MATCHES]
            caption = f"The segments, colours or labels that make up each structure, in the files of {model.name}."
            table = Table(caption, header, [[Cell(text) for text in row] for row in rows], n_labels=len(header))
            blocks.append(Folded(f"How the structures of {model.name} were matched to the reference", [table]))
    return blocks


def reading_methods(results: Results) -> list[str]:
    """Returns the sentences on whatever had to be done to the files before their masks could be compared."""
    statements = []
    if _models_with(results, "RTSTRUCT_FILLED"):
        statements.append(
            "Contours in DICOM radiotherapy structure sets (RTSTRUCT) were converted to masks on the voxel grid of "
            "their image series. A voxel belonged to a structure if its centre lay inside a contour on that slice, "
            "and a contour within another marked a hole."
        )
    if _models_with(results, "CONTOURS_THROUGH_CENTRES"):
        statements.append("Where the contours ran exactly through voxel centres, those voxels were also included.")
    if _models_with(results, "CROPPED"):
        statements.append(
            "Where a predicted mask and its reference mask covered different parts of the same voxel grid, they were "
            "aligned by their positions in space, and voxels outside a mask were treated as its background."
        )
    if resampled := _models_with(results, "RESAMPLED"):
        statements.append(
            f"Predicted masks of {series(resampled)} that had another voxel grid than their reference mask were "
            "resampled to the grid of the reference by nearest-neighbour interpolation."
        )
    missing = MaskReadingKeys.of(results.settings).missing_structures
    if missing in _MISSING and any(MATCHES in model.about for model in results.measured):
        statements.append(_MISSING[missing])
    return statements


def _models_with(results: Results, remark_code: str) -> list[str]:
    return [model.name for model in results.measured if _has_remark(model, remark_code)]


def _has_remark(model: ModelResults, remark_code: str) -> bool:
    return any(note.fields.get("remark_code") == remark_code for note in (*model.notes, *model.warnings))
