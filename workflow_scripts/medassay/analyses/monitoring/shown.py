"""One model's monitoring results, as the report receives them."""

from dataclasses import dataclass
from typing import Any

from medassay.analyses.monitoring.options import Monitoring, MonitoringOptions
from medassay.report.results import ModelResults, Results
from medassay.verdicts import GateResult

TOPIC = "monitoring"  # also the name of the gate, and the key of its facts and of its figures


@dataclass(frozen=True)
class Monitored:
    results: ModelResults
    gate: GateResult
    options: Monitoring

    @property
    def name(self) -> str:
        return self.results.name

    @property
    def verdict(self) -> str:
        return str(self.gate.facts["verdict"])

    @property
    def facts(self) -> dict[str, Any]:
        """As `schemas/monitoring.schema.json` describes them. A signal's `case_id` is not for the report."""
        return dict(self.gate.facts[TOPIC])


def monitored_models(results: Results) -> list[Monitored]:
    """Returns the models whose monitoring ran."""
    options = MonitoringOptions.of(results.settings).monitoring
    if options is None:
        return []
    return [
        Monitored(model, gate, options)
        for model in results.models
        for gate in model.further_gates
        if gate.gate == TOPIC and gate.ran
    ]
