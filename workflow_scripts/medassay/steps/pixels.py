"""Rule `audit_pixels`."""

from medassay.errors import InputError
from medassay.io.write import read_json
from medassay.settings import Assessment
from medassay.steps import job_threads
from medassay.steps.records import Record, load_cohort, load_roster, require_unchanged
from medassay.tasks import load_task
from medassay.workflow import layout
from medassay.workflow.layout import Place


def run(place: Place) -> None:
    ticket = read_json(place(layout.COHORT_TICKET))
    settings, record = Assessment(**ticket["settings"]), Record(Record.load(place(layout.COHORT_RECORD)).skipped)
    if settings.has_pictures and not record.skipped:
        from medassay.pixels.audit import audit_pixels

        cohort, roster = load_cohort(place), load_roster(place)
        try:
            record = Record(
                content=audit_pixels(load_task(settings).pictures(settings, cohort, roster), threads=job_threads())
            )
        except InputError as error:
            record = Record.refused(error, "The images")
        require_unchanged(place, ticket)
    record.save(place(layout.PIXELS_RECORD))
