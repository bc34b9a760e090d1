"""Readers' marks of lesions, for the same analysis on the wAFROC area.

Each reader's marks in each arm are read and matched to the lesions exactly as a model's are.
"""

from collections.abc import Callable, Mapping
from itertools import combinations

import numpy as np

from medassay.analyses.readers.layout import columns_of_marks
from medassay.analyses.readers.merits import Merit, Rank
from medassay.analyses.readers.names import key_of
from medassay.analyses.readers.ratings import chosen_readers, names_in, on_unlisted_readers
from medassay.analyses.readers.result import Findings
from medassay.analyses.readers.study import LONE_ARM, Panel, ReaderStudy
from medassay.cohort.marks import read_mark_file
from medassay.evaluation.slices import whole_split
from medassay.evaluation.task import Evaluation, Request
from medassay.formats.tables import Column, Table
from medassay.formats.values import word_key
from medassay.notes import Note
from medassay.phrases import quoted
from medassay.settings import Model, refuse_setting
from medassay.stats.arrays import Bools
from medassay.stats.multireader_figures import Figure, area
from medassay.tasks.detection.matches import Matched
from medassay.tasks.detection.metrics import WAFROC, jafroc_areas
from medassay.tasks.detection.options import DetectionOptions
from medassay.tasks.detection.protocols import protocol_of
from medassay.tasks.detection.sample import samples_of
from medassay.tasks.detection.scores import score_marks
from medassay.tasks.detection.task import TASK

_FEWEST_TO_DOUBT = 10  # marked cases; two readers who marked fewer may share none by chance


def read_marks(study: ReaderStudy) -> tuple[Panel, list[Merit], Findings]:
    """Returns the panel, the wAFROC area of each target, and notes on how the marks were read."""
    settings, path = study.settings, str(study.options.ratings)
    if DetectionOptions.of(settings).lesions_are_masks:
        cause = "readers' marks cannot be matched to a `reference` that is a folder of masks"
        remedy = "Give the lesions as a table, with their ids or their coordinates."
        raise refuse_setting(settings, "readers.ratings", cause, remedy, code="CONFLICTING_KEYS")
    table = read_mark_file(path, settings, study.known_cases).table
    reader_column, arm_column = columns_of_marks(table, settings)
    arms, readers = names_in(table, arm_column, [LONE_ARM], "arm"), chosen_readers(table, reader_column, [], study)
    notes = [*table.notes, *on_unlisted_readers(reader_column, readers)]

    runs = []
    for arm in arms:
        of_arm = {}
        for reader in readers:
            where = _selection(table, [(reader_column, reader), (arm_column, arm)])
            of_arm[reader], warnings = _matched(table, Model(reader, path, "score", where=where), study)
            notes += [_of_reader(warning, reader, arm) for warning in warnings]
        _refuse_readers_of_other_cases(table, of_arm, study.split)
        runs.append(list(of_arm.values()))

    cases = runs[0][0].scored[study.split].cases
    was_read = np.ones((len(arms), len(readers), len(cases)), dtype=bool)
    panel = Panel(table.path, arms, readers, cases, study.patients_of(cases)[0], was_read)
    template = "In {file}, the readers of the marks were read from {reader!r}{arm}."
    of_arms = f", and the arms from {arm_column.name!r}" if arm_column else ""
    notes.append(Note("MARK_COLUMNS", template, file=table.file_name, reader=reader_column.name, arm=of_arms))
    return panel, _merits(runs, study), Findings(notes=notes)


def _selection(table: Table, wanted: list[tuple[Column | None, str]]) -> dict[str, str]:
    """Returns the `where` that picks out the rows with these names in these columns."""
    where, rows = {}, list(range(len(table)))
    for column, name in wanted:
        if column is None:
            continue
        spellings = sorted(cell for cell in set(column.cells) if key_of(cell) == key_of(name))
        if len(set(map(word_key, spellings))) > 1:
            cause = f"one name is written in several ways: {quoted(spellings)}"
            raise table.refuse(cause, "Write it the same way on every row.", column=column, code="INVALID_VALUE")
        where[column.name], rows = spellings[0], column.rows_with(set(spellings), among=rows)
    if not rows:
        reader, arm = (name for _, name in wanted)
        cause = f"the reader {reader!r} has no mark in the arm {arm!r}"
        remedy = "Every reader must read in every arm. To leave one out, list the others in `names` under `readers`."
        raise table.refuse(cause, remedy, code="MISSING_CASE")
    return where


def _matched(table: Table, reader: Model, study: ReaderStudy) -> tuple[Evaluation, list[Note]]:
    """Returns a reader's matched marks, and the warnings that a model would get for them."""
    scoring = score_marks(Request(reader, study.cohort, study.settings, study.known_cases), lambda _jobs: [])
    if not scoring.about["scored"]:
        cause = f"the marks of the reader {reader.name!r} have no ratings"
        remedy = "Add a `rating` column with the reader's confidence, or name it with `columns: {score: NAME}`."
        raise table.refuse(cause, remedy, code="MISSING_COLUMN")
    run = Evaluation(study.settings, reader, study.bootstrap, study.cohort, scoring.splits, scoring.about)
    return run, scoring.warnings


def _of_reader(warning: Note, reader: str, arm: str) -> Note:
    whose = reader if arm == LONE_ARM else f"{reader} in the arm {arm}"
    text = str(warning).replace("The model", "The reader").replace("the model", "the reader")
    return Note("READER_MARKS", "For the reader {whose}: {warning}", whose=whose, warning=text)


def _refuse_readers_of_other_cases(table: Table, runs: Mapping[str, Evaluation], split: str) -> None:
    """A case that a reader never saw looks like one in which the reader missed every lesion."""
    marked = {name: set(Matched.marks_of(run.scored[split]).cases.tolist()) for name, run in runs.items()}
    for first, second in combinations(marked, 2):
        if min(len(marked[first]), len(marked[second])) >= _FEWEST_TO_DOUBT and not marked[first] & marked[second]:
            cause = f"the readers {first!r} and {second!r} marked no case in common, so they seem to have read others"
            remedy = "Marks can be analysed only where every reader read every case. Assess each group on its own."
            raise table.refuse(cause, remedy, code="MISSING_CASE")


def _areas(run: Evaluation, split: str) -> dict[str, Figure]:
    """Returns the wAFROC area by target. That of all classes together comes first."""
    part, figures = whole_split(run, split), {}
    for sample in samples_of(part, run.about["classes"]):
        areas = jafroc_areas(sample, protocol_of(run.settings))
        wins = next(wins for measure, wins in areas if measure.definition == WAFROC)
        without_lesions = np.delete(part.patients, sample.case_positions(sample.lesions))
        figures[sample.target] = area(wins, sample.patients(sample.lesions), without_lesions, part.n_drawn)
    return figures


def _merits(runs: list[list[Evaluation]], study: ReaderStudy) -> list[Merit]:
    """Every reader read every case, so a figure does not depend on the cases that it is asked for."""
    split = study.split
    by_arm = [[_areas(run, split) for run in of_arm] for of_arm in runs]
    targets = list(by_arm[0][0])
    # Marks with one score are a single operating point, whose area is no fair match for a reader's curve.
    of_models = {name: _areas(run, split) for name, run in study.models.items() if not TASK.gives_calls(run, split, "")}

    def merit(target: str) -> Merit:
        def constant(figure: Figure) -> Callable[[Bools], Figure]:
            return lambda _cases: figure

        return Merit(
            target,
            WAFROC,
            Rank.OVERALL if target == targets[0] else Rank.AREA,
            lambda arm, reader, _cases: by_arm[arm][reader][target],
            {name: constant(areas[target]) for name, areas in of_models.items() if target in areas},
        )

    return list(map(merit, targets))
