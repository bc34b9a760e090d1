"""One model's maps, joined to the cohort and to all that they are held against."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from medassay.analyses.saliency.curves import read_areas
from medassay.analyses.saliency.metrics import AREA_BY_CURVE, POINTING_GAME, SPEARMAN_BY_TEST
from medassay.analyses.saliency.options import SaliencyModelOptions, SaliencyOptions
from medassay.analyses.saliency.regions import Pair, findings_of, read_regions
from medassay.analyses.saliency.scores import COLUMNS, FLAT, MapValues, compare_with_randomised, laid_on, localize
from medassay.cohort.maps import Maps
from medassay.errors import InputError, Problems
from medassay.evaluation.task import Request
from medassay.formats.volume import Volume
from medassay.masks.heat import is_flat
from medassay.notes import Note
from medassay.phrases import count
from medassay.progress import counted
from medassay.stats.arrays import Floats
from medassay.tasks.detection.heatmaps import maps_by_pair

_MOST_PROBLEMS = 20
_CONTROLS = {"model_randomization": "random weights", "data_randomization": "shuffled labels"}


@dataclass(frozen=True)
class Scores:
    """The values of one model's maps."""

    values: dict[Pair, MapValues]  # each has all the `COLUMNS`, in order, with NaN where there is no value
    unmapped: set[Pair]  # findings and regions without a map, a randomised map or a curve
    notes: list[Note]
    warnings: list[Note]


@dataclass(frozen=True)
class MapSet:
    """The maps of the evaluated cases in one folder or npz."""

    source: Maps
    names: dict[Pair, str]  # of each map in the source

    def lay_on(self, grid: Volume, heat: Volume, pair: Pair) -> tuple[Floats, Note | None]:
        """As `scores.laid_on`, but a refusal names this set, and the map within it."""
        try:
            return laid_on(grid, heat)
        except InputError as error:
            problem = error.problems[0]
            raise self.source.refuse(problem.cause, problem.remedy, [self.names[pair]], code=problem.code) from None


class Study:
    """Opens the files of a model that has `saliency`. The maps themselves are read one at a time, when needed.

    Attributes:
        options: The assessment's `explainability` keys.
        model_options: The model's `saliency` keys.
        maps: The model's real maps.
        randomised: The maps of each randomisation test that is given, by its config key.
        areas: The areas under each kind of curve that is given, by its config key.
        findings: The positive labels of the evaluated cases.
    """

    def __init__(self, request: Request) -> None:
        model_options = SaliencyModelOptions.of(request.model).saliency
        assert model_options is not None
        self.request = request
        self.model_options = model_options
        self.options = SaliencyOptions.of(request.settings).explainability
        self.randomised: dict[str, MapSet] = {}
        self.areas: dict[str, dict[Pair, float]] = {}
        self._notes: list[Note] = []

        cohort, problems = request.cohort, Problems()
        cases = {case for split in cohort.evaluate_on for case in cohort.splits[split]}
        positions = cohort.position_of_each_case(request.settings, f"models.{request.model.name}.saliency", cases)
        with problems.gathering():
            self.maps = self._open_maps(model_options.maps, positions)
        for test, path in model_options.randomised_paths().items():
            with problems.gathering():
                self.randomised[test] = self._open_maps(path, positions)
        for curve, path in model_options.curve_paths().items():
            with problems.gathering():
                self.areas[curve], note = read_areas(path, request, positions)
                self._notes.append(note)
        with problems.gathering():
            self.regions = read_regions(request, self.options, positions)
        problems.raise_any()
        self.findings = {pair for pair in findings_of(request) if pair.case in cases}
        self._is_3d = self.regions.are_3d()

    def read(self, maps: MapSet, pair: Pair) -> Volume | None:
        """Reads one map of the real set or of a randomised one, or returns None if the set lacks it."""
        if pair not in maps.names:
            return None
        return maps.source.read(maps.names[pair], absolute=self.model_options.absolute, is_3d=self._is_3d)

    def score(self, *, measuring: bool) -> Scores:
        """Reads and measures every map.

        Args:
            measuring: Without it, the maps are read and checked, but their localization is not measured.
        """
        pairs = set(self.maps.names).union(*self.areas.values())
        problems, values = Problems(), {}
        assumptions: Counter[Note] = Counter()
        for pair in counted("reading maps", sorted(pairs)):
            with problems.gathering():
                values[pair], its_assumptions = self._score_pair(pair, measuring=measuring)
                assumptions.update(its_assumptions)
        with problems.gathering():
            unmapped = self._unmapped()
        if problems.found:
            raise InputError(*problems.found[:_MOST_PROBLEMS])
        warnings = self._warn_of_gaps(values)
        for assumption, n_maps in assumptions.items():
            cases = count(n_maps, "case")
            warnings.append(Note("ASSUMED_OF_MAPS", "In {cases}, {assumed}.", cases=cases, assumed=str(assumption)))
        return Scores(values, unmapped, [*self._notes, *self.regions.notes], warnings)

    def _open_maps(self, path: str, positions: Mapping[str, int]) -> MapSet:
        cohort, settings = self.request.cohort, self.request.settings
        source = Maps(path, self.request.known_cases, settings.ids)
        source.refuse_strays()
        names = maps_by_pair(source, positions, cohort.reference["targets"], settings)
        split = cohort.evaluate_on[0]
        if {case for case, _ in names}.isdisjoint(cohort.splits[split]):
            cause = f"no map belongs to a case of the split {split!r}"
            raise source.refuse(cause, "Check that these are the maps for that split.", [], code="MISSING_CASE")
        file, maps, n_unused = Path(source.source).name, count(len(names), "map"), len(source.owners) - len(names)
        if n_unused > 0:
            template = "{file}: {maps} matched an evaluated case and class, leaving out {n_unused:,} that did not."
            self._notes.append(Note("SALIENCY_MAPS_PARTLY_READ", template, file=file, maps=maps, n_unused=n_unused))
        else:
            self._notes.append(
                Note("SALIENCY_MAPS_READ", "{file}: {maps} matched an evaluated case and class.", file=file, maps=maps)
            )
        return MapSet(source, {Pair(*pair): name for pair, name in names.items()})

    def _score_pair(self, pair: Pair, *, measuring: bool) -> tuple[MapValues, list[Note]]:
        """Returns the values of one case and class, and the distinct assumptions that aligning its files took."""
        values = dict.fromkeys(COLUMNS, math.nan)
        for curve, areas in self.areas.items():
            values[AREA_BY_CURVE[curve].name] = areas.get(pair, math.nan)
        heat = self.read(self.maps, pair)
        if heat is None:
            return values, []
        values[FLAT] = float(is_flat(heat.voxels))
        assumptions = []
        region = self.regions.mask(pair)
        if region:
            aligned, assumption = self.maps.lay_on(region, heat, pair)
            assumptions.append(assumption)
            if measuring:
                values |= localize(aligned, region.voxels, self.options.threshold)
            else:
                values[POINTING_GAME.name] = 0.0  # any value shows that the finding has a region
        # The many maps of absent findings would drown out those that anyone looks at.
        if region or pair in self.findings:
            for test, maps in self.randomised.items():
                randomised = self.read(maps, pair)
                if randomised:
                    aligned, assumption = maps.lay_on(heat, randomised, pair)
                    assumptions.append(assumption)
                    values |= compare_with_randomised(heat.voxels, aligned, test)
        return values, [assumption for assumption in dict.fromkeys(assumptions) if assumption is not None]

    def _unmapped(self) -> set[Pair]:
        """Returns the findings that some set of maps or curves lacks, and the regions that have no real map."""
        unmapped: set[Pair] = set()
        for maps in (self.maps, *self.randomised.values()):
            unmapped |= self.findings - maps.names.keys()
        for areas in self.areas.values():
            unmapped |= self.findings - areas.keys()
        other_regions = self.regions.readers.keys() - self.findings - self.maps.names.keys()
        return unmapped | {pair for pair in other_regions if self.regions.mask(pair)}

    def _warn_of_gaps(self, values: Mapping[Pair, MapValues]) -> list[Note]:
        mapped_findings = self.findings & self.maps.names.keys()

        def count_lacking(column: str) -> int:
            return sum(math.isnan(values[pair][column]) for pair in mapped_findings)

        warnings = []
        if n_flat := int(sum(values[pair][FLAT] for pair in self.maps.names)):
            template = (
                "{n_flat:,} of {maps} are constant or contain values that are not finite. None of them counts as "
                "locating its finding."
            )
            maps = count(len(self.maps.names), "saliency map")
            warnings.append(Note("FLAT_SALIENCY_MAPS", template, n_flat=n_flat, maps=maps))
        n_without_region = count_lacking(POINTING_GAME.name)
        if self.regions.readers and n_without_region:
            template = "{findings_have} a saliency map but no reference region, so localisation was not measured there."
            findings_have = count(n_without_region, "finding has", "findings have")
            warnings.append(Note("FINDINGS_WITHOUT_REGION", template, findings_have=findings_have))
        findings = count(len(self.findings), "finding")
        for test in self.randomised:
            if n_lacking := count_lacking(SPEARMAN_BY_TEST[test].name):
                template = (
                    "The randomisation test with {control} has no value for {n_lacking:,} of {findings}, because a "
                    "saliency map is missing or constant."
                )
                warnings.append(
                    Note(
                        "MAPS_NOT_COMPARED",
                        template,
                        key=test,
                        control=_CONTROLS[test],
                        n_lacking=n_lacking,
                        findings=findings,
                    )
                )
        for curve in self.areas:
            if n_lacking := count_lacking(AREA_BY_CURVE[curve].name):
                template = "There is no {key} curve for {n_lacking:,} of {findings}."
                warnings.append(Note("CURVES_MISSING", template, key=curve, n_lacking=n_lacking, findings=findings))
        return warnings
