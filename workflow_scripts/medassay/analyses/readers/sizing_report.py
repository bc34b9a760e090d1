"""What the report says of the size of a further reader study."""

from medassay.analyses.readers.sizing import PANEL_SIZES
from medassay.analyses.readers.view import View
from medassay.report.blocks import Block, Cell, Table, Text
from medassay.stats.multireader_power import FEWEST_PATIENTS, MOST_PATIENTS

_ROUGH = (
    "These numbers are a rough guide, because a pilot with few readers says little about how readers vary. They assume "
    "that every reader reads every case, and that the patients are like those of this study."
)
_NO_VARIATION = (
    "In this study, the readers' differences varied no more than the sample of patients explains. If they truly vary, "
    "a study with few readers will need more patients than this."
)


def sizing_blocks(view: View) -> list[Block]:
    """Returns the section on a further study. It is empty unless the config asks for it."""
    goal, plans = view.options.sizing, view.findings.content.get("sizing")
    if goal is None:
        return []
    if not plans:
        return [Text("No size can be given, because nothing was compared with the readers on a reference standard.")]
    rows, reasons = [], []
    for plan in plans:
        subject = view.subject(plan["target"], plan["metric"])
        name = plan["candidate"] if view.is_model(plan["candidate"]) else f"Arm {plan['candidate']}"
        if "reason" in plan:
            reasons.append(Text(f"{name}, {subject}: no size can be given, because {plan['reason']}."))
        else:
            label = Cell(name, marks="" if plan["readers_vary"] else "1")
            rows.append([label, Cell(subject), *map(_patients, plan["patients"])])
    if not rows:
        return [*reasons]
    caption = (
        f"The number of patients with which a further study would have a chance of {100 * goal.power:g}% to detect a "
        f"true difference of {goal.difference:g}."
    )
    header = ["Compared with the baseline", "Metric", *(f"{size} readers" for size in PANEL_SIZES)]
    footnotes = [_NO_VARIATION] if any(row[0].marks for row in rows) else []
    return [Table(caption, header, rows, 2, footnotes), Text(_ROUGH), *reasons]


def sizing_methods(view: View) -> list[str]:
    goal = view.options.sizing
    if goal is None or not any("patients" in plan for plan in view.findings.content.get("sizing", [])):
        return []
    return [
        "The size of a further study was calculated from this study's variance components (Hillis et al. 2011), for a "
        f"difference of {goal.difference:g} and a power of {100 * goal.power:g}%. It assumes the same two-sided test, "
        "with readers and cases both random. A negative estimate of the variance between readers was set to 0."
    ]


def _patients(needed: int | None) -> Cell:
    if needed is None:
        return Cell(f"over {MOST_PATIENTS:,}", tone="muted")
    return Cell(f"{needed} or fewer" if needed == FEWEST_PATIENTS else f"{needed:,}")
