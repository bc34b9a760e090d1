"""Which figures a reader study gets, with their captions."""

import math

from medassay.analyses.readers import figures
from medassay.analyses.readers.figures import Side
from medassay.analyses.readers.result import MEAN
from medassay.analyses.readers.view import View
from medassay.phrases import count, sentences
from medassay.report.blocks import Block, Figure, Figures
from medassay.report.canvas import COLOURS

_MOST_FIGURES, _MOST_MODELS, _MOST_READERS = 6, 3, 40
_MOST_IN_A_ROW = 3


def figure_blocks(view: View) -> list[Block]:
    """Returns the readers in ROC space, and then one by one. So few figures that they fit in a row share it."""
    groups = [*_roc_figures(view), *_reader_figures(view)]
    drawn = [figure for group in groups for figure in group.figures]
    if len(groups) > 1 and len(drawn) <= _MOST_IN_A_ROW:
        return [Figures(sentences(*(group.caption for group in groups)), drawn)]
    return [*groups]


def _roc_figures(view: View) -> list[Figures]:
    curves = view.findings.content.get("curves", {})
    drawn, all_models, all_arms = [], [], []
    for target in list(curves)[:_MOST_FIGURES]:
        models, arms = _models_in_roc_space(view, target), _arms_in_roc_space(view, target)
        if any(arm.curves or arm.points for arm in arms):
            subject = "The model and the readers" if models else "The readers"
            title = subject + (f": {view.name_of(target)}" if len(curves) > 1 else "")
            drawn.append(Figure(f"{title} in ROC space", figures.roc_space(title, models, arms)))
            all_models += models
            all_arms += arms
    if not drawn:
        return []
    has_points = any(arm.points for arm in all_arms)
    caption = sentences(
        "In the ROC plot, higher and further to the left is better.",
        "A thick line is a model's ROC curve on the cases that the readers read." if _any_curve(all_models) else "",
        "A small open marker is one reader, and a large filled one is their mean." if has_points else "",
        "A model's marker shows its own calls." if any(model.points for model in all_models) else "",
        "A grey line joins one reader's two arms." if has_points and len(_styles(view)[1]) == 2 else "",
        "" if has_points else "A thin line is one reader's ROC curve.",
        _left_out(view, len(curves)),
    )
    return [Figures(caption, drawn)]


def _reader_figures(view: View) -> list[Figures]:
    """Returns each reader's value in each arm, for the metrics on which a conclusion rests."""
    primary = [row for row in view.findings.comparison if row.is_primary]
    measures = list(dict.fromkeys((row.target, row.metric) for row in primary))
    readers, (model_styles, arm_styles) = [*view.design["readers"], MEAN], _styles(view)
    if not measures or len(readers) > _MOST_READERS:
        return []
    drawn = []
    for target, metric in measures[:_MOST_FIGURES]:
        arms = {
            _arm_name(view, arm): (style, [_value(view, arm, reader, target, metric) for reader in readers])
            for arm, style in arm_styles.items()
        }
        models = {
            f"Model {row.candidate}": (model_styles[row.candidate], row.candidate_estimate)
            for row in primary
            if (row.target, row.metric) == (target, metric)
            and row.candidate in model_styles
            and row.candidate_estimate is not None
        }
        title = f"{view.subject(target, metric)} of each reader"
        drawing = figures.by_reader(title, view.metric(metric).label, [*readers[:-1], "Mean"], arms, models)
        drawn.append(Figure(title, drawing))
    shown = "how each changed between the arms" if len(view.arms) > 1 else "their results"
    caption = sentences(
        f"The plot with a row for each reader shows {shown}.",
        "A vertical line is a model's result." if any(view.is_model(row.candidate) for row in primary) else "",
        "The axis covers only the range of the results, so small differences look large.",
        _left_out(view, len(measures)),
    )
    return [Figures(caption, drawn)]


def _styles(view: View) -> tuple[dict[str, int], dict[str, int]]:
    """Returns the colours of the newest models, and of as many arms as there are colours left."""
    models = [model.name for model in view.results.measured][-_MOST_MODELS:]
    arms = dict(zip(view.arms, range(len(models), len(COLOURS)), strict=False))
    return {name: style for style, name in enumerate(models)}, arms


def _left_out(view: View, n_figures: int) -> str:
    models, arms = _styles(view)
    sizes = {
        "model": len(view.results.measured) - len(models),
        "arm": len(view.arms) - len(arms),
        "result": n_figures - _MOST_FIGURES,
    }
    return sentences(*(f"The tables have {count(n, f'more {noun}')}." for noun, n in sizes.items() if n > 0))


def _any_curve(sides: list[Side]) -> bool:
    return any(side.curves for side in sides)


def _models_in_roc_space(view: View, target: str) -> list[Side]:
    sides, drawn = [], view.findings.content["curves"][target]["models"]
    for name, style in _styles(view)[0].items():
        curve, point = (drawn.get(name, {}).get(key) for key in ("curve", "point"))
        if curve or point:
            sides.append(Side(f"Model {name}", style, [curve] if curve else [], [point] if point else []))
    return sides


def _arms_in_roc_space(view: View, target: str) -> list[Side]:
    sides = []
    for arm, style in _styles(view)[1].items():
        points = [
            (1 - _value(view, arm, reader, target, "specificity"), _value(view, arm, reader, target, "sensitivity"))
            for reader in view.design["readers"]
        ]
        curves = view.findings.content["curves"][target]["arms"].get(arm, [])
        sides.append(Side(_arm_name(view, arm), style, curves, [p for p in points if not math.isnan(sum(p))]))
    return sides


def _arm_name(view: View, arm: str) -> str:
    return f"Readers, arm {arm}" if view.has_arms else "Readers"


def _value(view: View, arm: str, reader: str, target: str, metric: str) -> float:
    row = view.find(arm, reader, target, metric)
    return math.nan if row is None or row.estimate is None else row.estimate
