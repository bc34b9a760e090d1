"""The config keys for pooling sites, and for the summary that a site sends."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import Field

from medassay.analyses.options import AnalysisOptions
from medassay.cohort.factors import DUPLICATE_FACTOR, SIZE_FACTOR
from medassay.formats.tables import name_key
from medassay.options.base import Complaint, Draft
from medassay.options.types import AS_WHOLE_NUMBER, Number, Text
from medassay.settings import Assessment, Model
from medassay.stats.labels import FOLD_FACTOR

SMALLEST_COUNT = 5


class SiteOptions(AnalysisOptions):
    """All are optional. [Sites](sites.md) describes the analysis."""

    title: ClassVar[str] = "Sites"
    late_keys: ClassVar[tuple[str, ...]] = ("pool_sites", "worst_acceptable", "site_name", "smallest_count")

    pool_sites: Text | None = Field(
        None,
        description="The column of `cases` that names each case's site. Each site is then estimated alone, and the "
        "sites are pooled by random effects. The column also becomes a subgroup factor.",
    )
    worst_acceptable: Number | None = Field(
        None,
        description="With `pool_sites`, the worst value of the headline metric that is acceptable at any site. A "
        "claim to generalise or to be ready for clinical use is judged against it. The default is chance for an "
        "AUROC, a C-index and kappa; other metrics have none.",
    )
    site_name: Text | None = Field(
        None, description="The name of this hospital in `site_summary.json`, the file that `medassay pool` combines."
    )
    smallest_count: Annotated[int, Field(ge=SMALLEST_COUNT), AS_WHOLE_NUMBER] = Field(
        SMALLEST_COUNT,
        description="`site_summary.json` gives away no count of patients below this number, directly or through an "
        "estimate.",
    )

    def factor_in(self, settings: Assessment) -> str | None:
        """Returns the name of the subgroup factor whose levels are the sites."""
        if self.pool_sites is None:
            return None
        for name, setting in settings.subgroups.items():
            is_plain = setting.keys().isdisjoint({"bins", "cross"})
            if is_plain and name_key(setting["column"]) == name_key(self.pool_sites):
                return name
        return None

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        if self.worst_acceptable is not None and "pool_sites" not in draft.given:
            cause = "this has no effect unless sites are pooled"
            yield Complaint(("worst_acceptable",), cause, "Add `pool_sites`, or remove this key.")
        if self.pool_sites is None:
            return
        if self.site_name:
            cause = "with `pool_sites`, the sites take their names from that column"
            yield Complaint(("site_name",), cause, "Remove one of the two keys.")
        taken = (*draft.settings.subgroups, FOLD_FACTOR, DUPLICATE_FACTOR, SIZE_FACTOR)
        if not self.factor_in(draft.settings) and (self.pool_sites in taken or "=" in self.pool_sites):
            cause = f"the sites become a subgroup factor, which cannot have the name {self.pool_sites!r}"
            remedy = "List the column under `subgroups` with another name, as in `subgroups: {hospital: COLUMN}`."
            yield Complaint(("pool_sites",), cause, remedy)

    def completed(self, settings: Assessment, models: Sequence[Model]) -> Assessment:
        """As a subgroup, each site gets its rows in `metrics.csv`, and release criteria can name it."""
        if self.pool_sites is None or self.factor_in(settings):
            return settings
        return replace(settings, subgroups={**settings.subgroups, self.pool_sites: {"column": self.pool_sites}})


OPTIONS = SiteOptions
