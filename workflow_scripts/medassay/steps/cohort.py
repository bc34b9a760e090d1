"""Rule `build_cohort`."""

from medassay.errors import InputError, Problem
from medassay.io.cohort import Cohort, read_cohort
from medassay.io.roster import Roster
from medassay.io.write import read_json, write_json
from medassay.settings import Assessment
from medassay.steps.records import Record, require_unchanged
from medassay.tasks import load_task
from medassay.workflow import layout
from medassay.workflow.layout import Place


def read(settings: Assessment) -> tuple[Cohort, Roster]:
    return read_cohort(settings, load_task(settings))


def run(place: Place) -> None:
    ticket = read_json(place(layout.COHORT_TICKET))
    try:
        if ticket["problems"]:
            raise InputError(*map(Problem.from_json, ticket["problems"]))
        cohort, roster = read(Assessment(**ticket["settings"]))
        record, files = Record(notes=cohort.notes), {layout.COHORT: cohort.to_json(), layout.ROSTER: vars(roster)}
    except InputError as error:
        record, files = Record.refused(error, "The cases"), {layout.COHORT: {}, layout.ROSTER: {}}
    require_unchanged(place, ticket)
    for pattern, content in files.items():
        write_json(place(pattern), content, compact=True)
    record.save(place(layout.COHORT_RECORD))
