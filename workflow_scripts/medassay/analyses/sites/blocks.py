"""The tables and forest plots on the sites, for a run's report and for that of `medassay pool`."""

from collections.abc import Sequence

from medassay.analyses.sites.evidence import Evidence, SiteValue
from medassay.analyses.sites.forest import MOST_DRAWN_SITES, forest_plot
from medassay.analyses.sites.pooling import FEWEST_SITES, Pooled
from medassay.analyses.sites.wording import name_of, percent
from medassay.phrases import sentences
from medassay.report.blocks import Block, Cell, Figure, Figures, Folded, Table, Text
from medassay.report.tables import count_cell, folded_if_long, number, value_cell
from medassay.stats.labels import in_a_sentence

_MOST_PLOTS = 4
_MEANINGS = {
    "oe_ratio": "The O/E ratio is the observed number of events over the number that the model predicted. Above 1 the "
    "model predicts too few, and below 1 too many.",
    "calibration_slope": "A calibration slope below 1 means that the predictions are too extreme, and one above 1 that "
    "they are too cautious.",
    "bias": "The bias is the mean of the prediction minus the reference value.",
}
# The notes that a caption, or the table by site, already gives.
_SAID_ELSEWHERE = ("FEW_SITES",)


def explanation(all_pooled: Sequence[Pooled], level: float) -> Text:
    """Returns the paragraph that opens the section."""
    if any(pooled.average and pooled.average.new_site for pooled in all_pooled):
        on_a_new_site = (
            f"The range for a new site ({percent(level)} prediction interval) is where the true value at one more site "
            "of the same kind is expected to lie. It is wider than the confidence interval, because sites differ. It "
            "says nothing of a site whose patients or scanners are unlike any of these."
        )
    else:
        on_a_new_site = (
            f"Fewer than {FEWEST_SITES} sites cannot show how much sites differ, so no range is given for a new one. "
            "Judge each site on its own, and the model by its worst site."
        )
    return Text(
        sentences(
            "Each site was evaluated alone, and the results were then averaged (a random-effects meta-analysis).",
            "This average can differ from the result for all patients together, which ignores where they were seen.",
            on_a_new_site,
        )
    )


def model_blocks(all_pooled: Sequence[Pooled], evidence: Evidence, model: str = "") -> list[Block]:
    """Returns one model's table of averages, its forest plots and its tables by site. `model` goes in their names."""
    blocks: list[Block] = [averages_table(all_pooled, evidence, model)]
    leading = [pooled for pooled in all_pooled if pooled.target == all_pooled[0].target][:_MOST_PLOTS]
    for pooled in leading:
        if any(value.estimate is not None for value in pooled.values.values()):
            blocks.append(_plot(pooled, evidence, model))
    blocks += folded_if_long(sites_table(leading, evidence, model), "Table of results by site")
    others = [pooled for pooled in all_pooled if not any(pooled is shown for shown in leading)]
    targets = dict.fromkeys(pooled.target for pooled in others)
    tables = [sites_table([each for each in others if each.target == target], evidence, model) for target in targets]
    if tables:
        blocks.append(Folded("Each site's other results", tables))
    return blocks


def averages_table(all_pooled: Sequence[Pooled], evidence: Evidence, model: str = "") -> Table:
    footnotes: dict[str, int] = {}
    rows = []
    for pooled in all_pooled:
        rounding, average = pooled.metric.rounding, pooled.average
        notes = [str(note) for note in pooled.notes if note.code not in _SAID_ELSEWHERE]
        marks = ",".join(map(str, sorted(footnotes.setdefault(note, len(footnotes) + 1) for note in notes)))
        value, new_site = Cell("not pooled", tone="muted"), Cell("too few sites", tone="muted")
        if average:
            value = value_cell(average.estimate, *average.interval, rounding)
            if average.new_site:
                new_site = Cell(" to ".join(number(end, rounding) for end in average.new_site))
        n_sites = f"{pooled.n_sites} of {len(pooled.values)}" if pooled.left_out else str(pooled.n_sites)
        i2 = Cell(f"{average.i2:.0%}" if average else "")
        rows.append([Cell(name_of(pooled, evidence), marks=marks), Cell(n_sites), value, new_site, i2])
    caption = (
        f"Averages over the sites{_for(model)}, with {percent(evidence.level)} confidence intervals in brackets. I² is "
        "the share of the differences between the sites' results that chance does not explain."
    )
    header = ["Metric", "Sites", "Average", "Range for a new site", "I²"]
    return Table(caption, header, rows, footnotes=list(footnotes))


def sites_table(shown: Sequence[Pooled], evidence: Evidence, model: str = "") -> Table:
    """Returns a row for each site, and a column for each figure."""
    footnotes: dict[str, int] = {}

    def cell_of(value: SiteValue, pooled: Pooled, *, has_site: bool) -> Cell:
        note = ""
        if value.left_out:
            note = f"Not pooled: {value.left_out}."
        elif value.is_approximate:
            note = "Approximate, so that it gives away no small count of patients."
        mark = str(footnotes.setdefault(note, len(footnotes) + 1)) if note and has_site else ""
        if value.estimate is None:
            return Cell("no estimate", marks=mark, tone="muted")
        cell = value_cell(value.estimate, value.ci_low, value.ci_high, pooled.metric.rounding)
        return Cell(cell.text, cell.detail, mark)

    labelled = [(site.name, site, True) for site in evidence.sites]
    labelled += [(f"No known site ({site.name}), not pooled", site, False) for site in evidence.without_site]
    has_counts = any(site.n_patients is not None for site in evidence.sites)
    rows = []
    for label, site, has_site in labelled:
        cells = [Cell(label), *([count_cell(site.n_patients)] if has_counts else [])]
        for pooled in shown:
            cells.append(cell_of(site.value_of((pooled.target, pooled.metric.name)), pooled, has_site=has_site))
        rows.append(cells)
    header = ["Site", *(["Patients"] if has_counts else []), *(name_of(pooled, evidence) for pooled in shown)]
    caption = f"Results at each site{_for(model)}, with {percent(evidence.level)} confidence intervals in brackets."
    return Table(caption, header, rows, footnotes=list(footnotes))


def _plot(pooled: Pooled, evidence: Evidence, model: str) -> Figures:
    name = name_of(pooled, evidence)
    caption = sentences(
        f"The {in_a_sentence(name)} at each site{_for(model)}, with {percent(evidence.level)} confidence intervals.",
        _MEANINGS.get(pooled.metric.base_name, ""),
        "A larger square has more weight in the average, which is the diamond." if pooled.average else "",
        "The bar below it is the range for a new site." if pooled.average and pooled.average.new_site else "",
        "A hollow square was not pooled." if any(v.estimate is not None for v in pooled.left_out.values()) else "",
        "The dashed line is the ideal value." if pooled.ideal is not None else "",
        f"Only the first {MOST_DRAWN_SITES} sites are drawn." if len(pooled.values) > MOST_DRAWN_SITES else "",
    )
    return Figures(caption, [Figure(f"{name} by site{_for(model)}", forest_plot(pooled, name), wide=True)])


def _for(model: str) -> str:
    return f" for model {model}" if model else ""
