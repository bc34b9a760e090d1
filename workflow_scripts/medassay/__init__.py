"""medassay: can a medical-imaging model's results be believed?

The stable interface is the command line, the config, the result files, the names in `__all__` and those of
`medassay.medmnist`. Every other submodule is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from medassay.api.assess import assess
    from medassay.api.classification import classification_metrics
    from medassay.api.estimate import Estimate
    from medassay.api.gates import gate_explainability, gate_metrics, gate_results_text, gate_split, gate_uncertainty
    from medassay.api.masks import mask_metrics
    from medassay.api.means import mean_with_interval
    from medassay.api.regression import regression_metrics
    from medassay.api.results import Results, read_results
    from medassay.api.survival import survival_metrics
    from medassay.errors import InputError
    from medassay.resources import SNAKEFILE

__version__ = "0.1.0"
__all__ = [
    "SNAKEFILE",
    "Estimate",
    "InputError",
    "Results",
    "__version__",
    "assess",
    "classification_metrics",
    "gate_explainability",
    "gate_metrics",
    "gate_results_text",
    "gate_split",
    "gate_uncertainty",
    "mask_metrics",
    "mean_with_interval",
    "read_results",
    "regression_metrics",
    "survival_metrics",
]

_HOMES = {
    "SNAKEFILE": "resources",
    "Estimate": "api.estimate",
    "InputError": "errors",
    "Results": "api.results",
    "assess": "api.assess",
    "read_results": "api.results",
    "classification_metrics": "api.classification",
    "mask_metrics": "api.masks",
    "regression_metrics": "api.regression",
    "mean_with_interval": "api.means",
    "survival_metrics": "api.survival",
    **{name: "api.gates" for name in __all__ if name.startswith("gate_")},
}


def __getattr__(name: str) -> object:
    """Imports on first use, so that the command does not wait for NumPy."""
    if name not in _HOMES:
        raise AttributeError(f"module 'medassay' has no attribute {name!r}")
    return getattr(import_module(f"medassay.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
