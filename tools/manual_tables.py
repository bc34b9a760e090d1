"""The manual's tables of config keys and of metrics, as Markdown."""

import inspect
import json
from collections.abc import Collection, Iterator, Mapping
from typing import get_args

from pydantic.fields import FieldInfo

from medassay.analyses.release.options import FurtherCriterion
from medassay.config.catalogue import metrics_by_package
from medassay.config.keys import COLUMN_ROLES, AssessmentKeys, ConfigKeys
from medassay.config.owners import owners_for_any_task
from medassay.evaluation.options import TaskOptions
from medassay.options.base import AssessmentOptions, Options
from medassay.stats.metric import DISTANCE_UNIT, SIZE_UNIT, Metric
from medassay.tasks import options_class, task_packages

_KEYS_HEADER = ["| Key | Meaning | Default |", "|---|---|---|"]
_METRICS_HEADER = ["| Name | Shown as | What it measures | Better | Range | Source |", "|---|---|---|---|---|---|"]
_UNITS = {DISTANCE_UNIT: "mm or pixels", SIZE_UNIT: "the masks' unit of size"}


def config_tables() -> str:
    lines = ["## Top level", "", *_KEYS_HEADER, *_rows(ConfigKeys), ""]
    lines += _section(AssessmentKeys, roles=COLUMN_ROLES)
    tasks = [options_class(package) for package in task_packages()]
    for task in tasks:
        parent = next((other for other in tasks if other is not task and issubclass(task, other)), None)
        lines += _section(task, roles=task.column_roles, parent=parent)
    for owner in owners_for_any_task():
        lines += _section(owner, roles={})
    return "\n".join(lines)


def metric_tables() -> str:
    lines = []
    for package, metrics in metrics_by_package().items():
        name = package.rpartition(".")[2]
        title = options_class(package).title if package in task_packages() else name.capitalize()
        lines += [f"## {title}", "", *_METRICS_HEADER, *map(_metric_row, metrics), ""]
    return "\n".join(lines)


def _section(
    owner: type[AssessmentOptions], roles: Mapping[str, str], parent: type[TaskOptions] | None = None
) -> list[str]:
    """`parent` is the task whose keys this one also takes, and which are not listed again."""
    lines = [f"## {owner.title}", "", inspect.cleandoc(owner.__doc__ or ""), "", *_KEYS_HEADER]
    lines += _rows(owner, left_out=parent.model_fields if parent else ())
    lines += [f"| `columns.{role}` | {description} | |" for role, description in roles.items()]
    if not parent:
        lines += _rows(owner.per_model, prefix="models.NAME.")
    return [*lines, ""]


def _rows(options: type[Options], prefix: str = "", left_out: Collection[str] = ()) -> Iterator[str]:
    only_for = options.only_for if issubclass(options, TaskOptions) else {}
    # A class's own keys come before those that it shares with others.
    declared = [key for base in options.__mro__ for key in vars(base).get("__annotations__", ())]
    for key, field in sorted(options.model_fields.items(), key=lambda item: declared.index(item[0])):
        if key in left_out:
            continue
        meaning = str(field.description)
        if key in only_for:
            meaning += f" Only for {' and '.join(f'`{task}`' for task in only_for[key])}."
        blocks = dict(_blocks_within(field.annotation, f"{prefix}{key}."))
        if FurtherCriterion in blocks:
            meaning += f" Each takes {', '.join(f'`{name}`' for name in FurtherCriterion.model_fields)}."
            blocks = {}
        yield f"| `{prefix}{key}` | {meaning} | {_default_of(field)} |".replace("|  |", "| |")
        for block, block_prefix in blocks.items():
            yield from _rows(block, block_prefix)


def _blocks_within(annotation: object, prefix: str) -> Iterator[tuple[type[Options], str]]:
    """Each class of options that a value may be, with the prefix of its keys."""
    if isinstance(annotation, type) and issubclass(annotation, Options):
        yield annotation, prefix
    elif getattr(annotation, "__origin__", None) is dict:
        yield from _blocks_within(get_args(annotation)[1], f"{prefix}NAME.")
    else:
        for argument in reversed(get_args(annotation)):
            yield from _blocks_within(argument, prefix)


def _default_of(field: FieldInfo) -> str:
    if field.is_required():
        return "Required"
    if field.default_factory or field.default in (None, {}, []):
        return ""
    return f"`{field.default if isinstance(field.default, str) else json.dumps(field.default)}`"


def _metric_row(metric: Metric) -> str:
    better = metric.better or ("neither" if metric.ideal is None else f"nearer {metric.ideal:g}")
    cells = (f"`{metric.name}`", metric.label, metric.description, better, _range_of(metric), metric.citation)
    return f"| {' | '.join(cells)} |".replace("|  |", "| |")


def _range_of(metric: Metric) -> str:
    if metric.lowest is None:
        ends = "any" if metric.highest is None else f"up to {metric.highest:g}"
    else:
        ends = f"from {metric.lowest:g}" if metric.highest is None else f"{metric.lowest:g} to {metric.highest:g}"
    return f"{ends}, in {_UNITS.get(metric.unit, metric.unit)}" if metric.unit else ends
