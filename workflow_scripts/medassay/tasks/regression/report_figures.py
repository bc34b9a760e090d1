"""The two plots of agreement for each model, with their captions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from medassay.phrases import sentences
from medassay.report.blocks import Block, Figure, Figures
from medassay.report.canvas import COLOURS
from medassay.report.results import Results
from medassay.stats.labels import split_name
from medassay.tasks.regression import figures as draw


def agreement_figures(
    results: Results,
    split: str,
    target: str,
    pairs: Mapping[str, Mapping[str, Any]],
    *,
    lines: Sequence[str],
    units: str,
    subject: str = "",
) -> list[Block]:
    """Returns the plots of prediction against reference, and then the Bland-Altman plots.

    Args:
        pairs: By model, what `measure.drawn_pairs` gave. A model may be absent.
        lines: The names of the bias, the lower limit and the upper limit.
        subject: What was measured, where that needs saying, such as `size of liver`.
    """
    models = dict(enumerate(results.measured[-len(COLOURS) :]))
    models = {style: model for style, model in models.items() if model.name in pairs}
    if not models:
        return []
    points = {model.name: np.array(pairs[model.name]["points"]) for model in models.values()}
    every_model = np.vstack(list(points.values()))
    rows = {model.name: list(filter(None, model.find_each(split, target, lines))) for model in models.values()}
    ends = [end for own in rows.values() for row in own for end in (row.estimate, row.ci_low, row.ci_high)]
    reach = [end for end in ends if end is not None]

    scatters, differences = [], []
    for style, model in models.items():
        title = f"{model.name}, {subject}" if subject else model.name
        scatter = draw.Scatter(title, style, points[model.name], every_model, units)
        scatters.append(Figure(f"Prediction against reference for {title}", draw.prediction_against_reference(scatter)))
        drawing = draw.bland_altman(scatter, *rows[model.name], reach=reach)
        differences.append(Figure(f"Bland-Altman plot for {title}", drawing))

    is_thinned = any(len(points[name]) < pairs[name]["n"] for name in points)
    dots = "The dots are an evenly spaced sample of the cases." if is_thinned else "Each dot is one case."
    left_out = f"Only the last {len(COLOURS)} models are shown." if len(pairs) > len(COLOURS) else ""
    where = f"in the {split_name(split)}"
    of_subject = f" for the {subject}" if subject else ""
    scatter_caption = sentences(
        f"Prediction against reference{of_subject} {where}.",
        dots,
        "A dot above the line of equality is an overestimate.",
        left_out,
    )
    difference_caption = sentences(
        f"Bland-Altman plot{of_subject} {where}.",
        dots,
        "The difference is the prediction minus the reference.",
        "The solid line is the bias (the mean difference), and the dashed lines are the 95% limits of agreement. The "
        f"grey bands are their {results.intervals}. The lines hold at all values only if the dots form a level band of "
        "even width.",
        left_out,
    )
    return [Figures(scatter_caption, scatters), Figures(difference_caption, differences)]
