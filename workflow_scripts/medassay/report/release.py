"""The report's opening on a release: the verdict, the criteria against their margins, and who is affected."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from medassay.phrases import listing
from medassay.report.blocks import Block, Bullets, Cell, Figure, Figures, Folded, Notice, Section, Table, Text
from medassay.report.canvas import COLOURS, DASHES, GREY, add_axes, label, stripe_rows, to_svg
from medassay.report.results import Results
from medassay.report.subgroups import subgroup_name
from medassay.report.tables import folded_if_long, metric_name, number

_TONES = {"replace": "pass", "inconclusive": "warn", "keep": "fail", "invalid": "fail"}
_TITLES = {
    "replace": "{candidate} may replace {baseline}",
    "keep": "Keep {baseline}: {candidate} is worse",
    "inconclusive": "Inconclusive: {candidate} against {baseline}",
    "invalid": "Invalid: {candidate} cannot be judged against {baseline}",
}
_MOST_DETAILED, _MOST_DRAWN_ROWS, _MOST_CURVES = 3, 30, 16


def opening(results: Results) -> Section:
    """The last candidate, which is the newest."""
    if not results.release:
        return Section("Release", [])
    if not (candidates := results.release["candidates"]):
        return Section("Release", [Text("There is no candidate beside the baseline yet.")])
    name, own = list(candidates.items())[-1]
    blocks = _verdict(results, name, own)
    if len(candidates) > 1:
        rows = [
            [Cell(one), Cell(its["baseline"]), Cell(its["verdict"], tone=_TONES[its["verdict"]]), Cell(its["reason"])]
            for one, its in reversed(candidates.items())
        ]
        tally = ", ".join(
            f"{n} {verdict}"
            for verdict in _TONES
            if (n := sum(its["verdict"] == verdict for its in candidates.values()))
        )
        blocks.append(
            Folded(
                f"All {len(rows)} candidates: {tally}",
                [Table("", ["Candidate", "Baseline", "Verdict", "Reason"], rows, n_labels=4)],
            )
        )
    return Section("Release", blocks)


def details(results: Results) -> Section:
    blocks: list[Block] = []
    for position, (name, own) in enumerate(
        list(results.release.get("candidates", {}).items())[: -_MOST_DETAILED - 1 : -1]
    ):
        if "criteria" in own:
            found = [*_affected(results, own), *_net_benefit(results, (own["baseline"], name))]
            blocks += (
                [Folded(f"{name} against {own['baseline']}", [*_verdict(results, name, own), *found])]
                if position
                else found
            )
    return Section("What the release changes", blocks)


def methods(results: Results) -> list[str]:
    text = (
        "Differences are candidate minus baseline, from the same resamples. A candidate may replace its baseline where "
        "every criterion's interval rules out a loss of its margin. P-values of subgroups are Holm-corrected."
    )
    return [text] * bool(results.release)


def _verdict(results: Results, name: str, own: Mapping[str, Any]) -> list[Block]:
    title = _TITLES[own["verdict"]].format(candidate=name, baseline=own["baseline"])
    blocks: list[Block] = [Notice(_TONES[own["verdict"]], title, [("Why", own["reason"])])]
    rows = [row for row in own.get("criteria", ()) if row["difference"] is not None]
    if len(rows) > _MOST_DRAWN_ROWS:
        rows = sorted(rows, key=lambda row: row["verdict"] == "replace")[:_MOST_DRAWN_ROWS]
    if rows:
        caption = f"{name} minus {own['baseline']}, with {results.intervals}. The shade lies beyond the margin."
        blocks.append(
            Figures(
                caption,
                [
                    Figure(
                        "Differences against their margins",
                        partial(_forest, rows, [_row_name(results, row) for row in rows]),
                        wide=True,
                    )
                ],
            )
        )
    return blocks


def _affected(results: Results, own: Mapping[str, Any]) -> list[Block]:
    def with_interval(estimate: float | None, low: float | None, high: float | None, metric: str = "per_1000") -> Cell:
        aside = "" if low is None or high is None else f"({number(low, metric)} to {number(high, metric)})"
        return Cell("undefined", tone="muted") if estimate is None else Cell(number(estimate, metric), aside)

    noun = "Patients" if results.cohort and results.cohort.patient_level else "Cases"
    alarms = any("extra_false_alarms_per_1000" in row for row in own["changes"])
    rows = [
        [
            Cell(row["target"]),
            *(Cell(f"{row[key]:,}") for key in ("n_patients", "newly_missed", "newly_caught")),
            *([with_interval(*row["extra_false_alarms_per_1000"])] if alarms else []),
        ]
        for row in own["changes"]
    ]
    header = [
        "Class",
        f"{noun} with it",
        "Newly missed",
        "Newly caught",
        *[f"Extra false alarms in 1,000 {results.unit}s"] * alarms,
    ]
    caption = "Newly missed: the baseline found it, and the candidate does not. changed_patients.csv lists them."
    blocks = folded_if_long(Table(caption, header, rows), "Newly missed and caught") or [
        Text("Nothing is called found or missed here, or there is no threshold.")
    ]
    items, small = [], listing(map(subgroup_name, own["too_small"]), most=20, separator="; ")
    if worst := own["worst_subgroup"]:
        change = with_interval(worst["difference"], worst["ci_low"], worst["ci_high"], worst["metric"])
        items.append(
            f"The worst subgroup is {subgroup_name(worst['subgroup'])}, where {metric_name(worst['metric'])} changes "
            f"by {change.text} {change.aside}; Holm-corrected p = {worst['p_value']:.2g}."
        )
    items += [f"Too small to judge by a margin of {own['criteria'][0]['margin']:g}: {small}."] * bool(own["too_small"])
    criteria = [
        [
            Cell(_row_name(results, row)),
            Cell(row["verdict"], tone=_TONES[row["verdict"]]),
            with_interval(row["difference"], row["ci_low"], row["ci_high"], row["metric"]),
            Cell(f"{row['margin']:g}"),
        ]
        for row in own["criteria"]
    ]
    table = Table(
        "Each criterion. comparison.csv has every difference.",
        ["Criterion", "Verdict", "Difference", "Margin"],
        criteria,
        n_labels=2,
    )
    return [*blocks, Bullets(items or ["No subgroup was compared."]), *folded_if_long(table, "Criteria")]


def _row_name(results: Results, row: Mapping[str, Any]) -> str:
    parts = [
        metric_name(row["metric"]),
        *[row["target"]] * (row["target"] != "all" and results.settings.task != "binary"),
        *[subgroup_name(row["subgroup"])] * (row["subgroup"] != "all"),
    ]
    return ", ".join([*parts, *[row["cohort"]] * (row["cohort"] != "test")])


def _forest(rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> str:
    """A panel for each metric, since their scales differ."""
    rows = [{**row, "name": name} for row, name in zip(rows, names, strict=True)]
    panels = [
        [row for row in rows if row["metric"] == metric] for metric in dict.fromkeys(row["metric"] for row in rows)
    ]
    heights = [0.24 * len(own) + 0.08 for own in panels]

    def paint(figure: Canvas) -> None:
        bottom = sum(heights) + 0.45 * len(panels) + 0.05
        for own, height in zip(panels, heights, strict=True):
            bottom -= height + 0.45
            axes, sign = add_axes(figure, 2.9, bottom + 0.42, 6.2, height), 1 if own[0]["better"] == "higher" else -1
            values = np.array(
                [[row[key] for key in ("difference", "ci_low", "ci_high")] + [-sign * row["margin"], 0] for row in own],
                dtype=float,
            )
            room = 0.15 * (np.nanmax(values) - np.nanmin(values)) or 0.01
            ends = np.nanmin(values) - room, np.nanmax(values) + room
            stripe_rows(axes, [label(row["name"], 46) for row in own])
            for y, (difference, low, high, bar, _) in enumerate(values):
                axes.fill_betweenx([y - 0.5, y + 0.5], bar, ends[sign < 0], color=COLOURS[1], alpha=0.15, linewidth=0)
                axes.plot([bar, bar], [y - 0.5, y + 0.5], color=COLOURS[1])
                axes.plot([low, high], [y, y], color=COLOURS[0])
                axes.plot(
                    difference,
                    y,
                    "o",
                    color=COLOURS[0],
                    markersize=5,
                    markerfacecolor="white" if np.isnan(low) else COLOURS[0],
                )
            axes.axvline(0, color=GREY, linewidth=0.8)
            axes.set(xlim=ends, xlabel=f"Change in {metric_name(own[0]['metric'])} ({own[0]['better']} is better)")
            axes.xaxis.set_major_locator(MaxNLocator(7))

    return to_svg(9.3, sum(heights) + 0.45 * len(panels) + 0.05, paint)


def _net_benefit(results: Results, names: Sequence[str]) -> list[Block]:
    assert results.cohort
    split = results.cohort.evaluate_on[0]
    curves = {
        model.name: model.figures.get(split, {}).get("net_benefit", {})
        for model in results.measured
        if model.name in names
    }
    figures = [
        Figure(
            f"Net benefit curve for {target}",
            partial(_decision_curves, target, {name: own[target] for name, own in curves.items() if target in own}),
        )
        for target in list(dict.fromkeys(target for own in curves.values() for target in own))[:_MOST_CURVES]
    ]
    caption = (
        "Net benefit: true calls for each case, less false ones weighted by the odds of the risk at which one would "
        "act."
    )
    return [Figures(caption, figures)] if figures else []


def _decision_curves(title: str, curves: Mapping[str, Mapping[str, Any]]) -> str:
    def paint(figure: Canvas) -> None:
        axes, first = add_axes(figure, 0.7, 0.5, 2.7, 1.9), next(iter(curves.values()))
        risks, share = np.array(first["risks"]), first["prevalence"]
        keys = [
            axes.plot(risks, own["benefit"], color=COLOURS[style], linestyle=DASHES[style])[0]
            for style, own in enumerate(curves.values())
        ]
        keys += axes.plot(risks, share - (1 - share) * risks / (1 - risks), color=GREY, linewidth=1, linestyle=":")
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.set(
            title=f"{label(title, 18)}, at {share:.1%} prevalence",
            xlabel="Risk at which one would act",
            ylabel="Net benefit",
        )
        axes.set(xlim=(0, min(1, max(0.2, 5 * share))), ylim=(-0.15 * share, 1.1 * share))
        axes.legend(keys, [*(label(name, 20) for name in curves), "Act on all"], loc="upper right")

    return to_svg(3.6, 2.7, paint)
