"""The report's share on a reader study."""

from collections.abc import Sequence

from medassay.analyses.readers.view import View
from medassay.report.blocks import Answer, Section
from medassay.report.parts import ReportPart
from medassay.report.results import Results


class ReadersReport(ReportPart):
    def answers(self, results: Results) -> list[Answer]:
        return []

    def opening_sections(self, results: Results) -> list[Section]:
        return []

    def study_methods(self, results: Results) -> Sequence[str]:
        return ["x"] if View.of(results) else []


REPORT = ReadersReport()
