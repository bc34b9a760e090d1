"""Rule `enforce`: the one job that fails on a verdict, after every report is built."""

from medassay.errors import Exit
from medassay.io.write import read_json, write_text
from medassay.workflow import layout, status
from medassay.workflow.layout import Place


def run(place: Place) -> int:
    found = status.read_outcomes(place.root, read_json(place(layout.RUN_TICKET))["assessments"])
    outcomes = {name: outcome for name, outcome in found.items() if outcome}
    assert len(outcomes) == len(found), "Snakemake ran `enforce` before a report"
    code = status.conclude(place.root, outcomes)
    print(status.summary(place.root))
    if code == Exit.PASSED:
        write_text(place(layout.PASSED), "")
    return code
