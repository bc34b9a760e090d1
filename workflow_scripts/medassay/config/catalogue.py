"""Every metric that a task or an analysis defines, for the manual and for the public API."""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules

from medassay.analyses import analysis_packages
from medassay.stats.metric import Metric
from medassay.tasks import task_packages


def metrics_by_package() -> dict[str, list[Metric]]:
    """The records at the top level of each folder's `metrics.py`, and of its subfolders'. Each is listed once."""
    catalogue: dict[str, list[Metric]] = {}
    listed: set[Metric] = set()
    for package in (*task_packages(), *analysis_packages()):
        if find_spec(f"{package}.metrics") is None:
            continue
        modules = iter_modules(import_module(package).__path__, f"{package}.")
        names = [f"{folder}.metrics" for folder in (package, *(module.name for module in modules if module.ispkg))]
        members = [member for name in names if find_spec(name) for member in vars(import_module(name)).values()]
        records = [member for member in members if isinstance(member, Metric) and member not in listed]
        catalogue[package] = list(dict.fromkeys(records))
        listed.update(records)
    return catalogue
