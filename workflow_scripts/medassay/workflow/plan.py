"""What the rules need to know of a run: its assessments, their models, and what each job will take.

The submitting process saves it, and a cluster's workers read it. So they read no config, hash no input, and do not see
a release that arrives while they work.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from medassay.io.folders import files_under
from medassay.workflow import layout
from medassay.workflow.layout import Place
from medassay.workflow.tickets import Ticket

_MANY_THREADS = 8
_PACKED = (".gz", ".bz2", ".xz", ".npz", ".parquet", ".xlsx", ".png", ".nrrd", ".mha")
_UNPACKS_TO = 6
# For each kind of job: its MB and minutes whatever the input, then for each MB of tables and of the largest image.
_COSTS = {
    "light": (1000, 10, 20, 0.02, 0, 0),
    "tables": (1500, 15, 40, 0.1, 0, 0),
    "images": (2000, 60, 40, 0.1, 15, 0.3),
}


def make_plan(tickets: Sequence[Ticket]) -> dict[str, Any]:
    plan: dict[str, Any] = {"demo": False, "assessments": {}}
    for place, group, content in tickets:
        if group is layout.DEMO_GROUP:
            plan["demo"] = True
        elif group is layout.COHORT_GROUP:
            settings, plan["limits"] = content["settings"], content["software"]["limits"]
            plan["assessments"][place.assessment] = {
                "models": {},
                "groups": [],
                "pictured": bool(settings["images"] or settings["medmnist"]),
                "downstream": settings["downstream"],
                "megabytes": _megabytes(content["inputs"]),
            }
        elif group is layout.MODEL_GROUP:
            own = {
                "batches": content["batches"],
                "stages": list(content["stages"]),
                "megabytes": _megabytes(content["inputs"]),
            }
            plan["assessments"][place.assessment]["models"][place.model] = own
        elif group in layout.OPTIONAL_GROUPS.values():
            plan["assessments"][place.assessment]["groups"] += [
                name for name, own in layout.OPTIONAL_GROUPS.items() if own is group
            ]
    in_order = tickets[-1][2]["assessments"]
    return {**plan, "assessments": {name: plan["assessments"][name] for name in in_order}}


def _megabytes(inputs: Mapping[str, Any]) -> list[int]:
    """Unpacked, roughly: of all the tables together, and of the largest file in a folder of images."""

    def sizes(paths: Iterable[Path]) -> list[float]:
        found = [0.0]
        for path in paths:
            with suppress(OSError):
                found.append(path.stat().st_size / 1e6 * (_UNPACKS_TO if path.suffix.lower() in _PACKED else 1))
        return found

    largest = 0.0
    for tree in inputs["trees"]:
        with suppress(OSError):
            # A packed mask unpacks to far more than an image does.
            largest = max(
                largest,
                *(
                    size * _UNPACKS_TO
                    for size in sizes(path for path, _ in zip(files_under(Path(tree)), range(200), strict=False))
                ),
            )
    return [
        math.ceil(sum(sizes(Path(path) for path in inputs["hashes"] if path not in inputs["trees"]))),
        math.ceil(largest),
    ]


class Plan:
    def __init__(self, root: Path, content: Mapping[str, Any]) -> None:
        self.root, self._demo, self.assessments = root, content["demo"], content["assessments"]

    def demo_files(self) -> Sequence[str]:
        return layout.DEMO_GROUP.files() if self._demo else ()

    def of_assessments(self, *patterns: str) -> list[str]:
        return [Place(self.root, name).relative(pattern) for name in self.assessments for pattern in patterns]

    def of_models(self, assessment: str, *patterns: str) -> list[str]:
        places = (Place(self.root, assessment, model) for model in self.assessments[assessment]["models"])
        return [place.relative(pattern) for place in places for pattern in patterns]

    def batches_of(self, assessment: str, model: str) -> list[str]:
        batches = Place(self.root, assessment, model).batches(self.assessments[assessment]["models"][model]["batches"])
        return [batch.relative(layout.BATCH_RECORD) for batch in batches]

    def stages_of(self, assessment: str, *chosen: str) -> list[str]:
        """The files of the optional stages that these models have, or that any model has."""
        models = self.assessments[assessment]["models"]
        return [
            Place(self.root, assessment, model).relative(pattern)
            for model in chosen or models
            for name in models[model]["stages"]
            for pattern in layout.OPTIONAL_STAGES[name].files()
        ]

    def groups_of(self, assessment: str) -> list[str]:
        """The files of its export and its comparison, where it has them."""
        groups = (layout.OPTIONAL_GROUPS[name] for name in self.assessments[assessment]["groups"])
        return [Place(self.root, assessment).relative(pattern) for group in groups for pattern in group.files()]

    def downstream_of(self, assessment: str) -> list[str]:
        """What a generative model's manifest waits for."""
        return [
            path
            for name in self.assessments[assessment]["downstream"]
            for path in (
                Place(self.root, name).relative(layout.DESIGN_RECORD),
                *self.of_models(name, layout.GATE_RECORD),
            )
        ]

    def all_files(self) -> list[str]:
        """Named as targets one by one, since Snakemake does not rebuild a missing file that nothing asks for."""
        return [
            *self.demo_files(),
            *self.of_assessments(
                *layout.COHORT_GROUP.files(), *layout.DESIGN_GROUP.files(), *layout.REPORT_GROUP.files()
            ),
            *(
                path
                for name in self.assessments
                for path in (
                    *self.groups_of(name),
                    *self.of_models(name, *layout.MODEL_GROUP.files()),
                    *self.stages_of(name),
                )
            ),
        ]

    def audit_threads(self, assessment: str) -> int:
        """Several, where there are pictures to compare; Snakemake lowers it to the cores given."""
        return _MANY_THREADS if self.assessments[assessment]["pictured"] else 1

    def memory(self, kind: str) -> Callable[[Any, int], int]:
        """In MB. Each retry gets that much more."""
        return lambda wildcards, attempt: attempt * self._cost(wildcards, *_COSTS[kind][0::2])

    def minutes(self, kind: str) -> Callable[[Any, int], int]:
        return lambda wildcards, attempt: attempt * self._cost(wildcards, *_COSTS[kind][1::2])

    def _cost(self, wildcards: Any, fixed: float, by_table: float, by_image: float) -> int:
        if (name := wildcards.get("assessment")) is None:
            return int(fixed)
        models = self.assessments[name]["models"]
        sizes = [own["megabytes"] for model, own in models.items() if wildcards.get("model") in (model, None)]
        tables, image = (max((own[side] for own in sizes), default=0) for side in (0, 1))
        shared: list[int] = self.assessments[name]["megabytes"]
        return math.ceil(fixed + by_table * (shared[0] + int(tables)) + by_image * max(shared[1], int(image)))
