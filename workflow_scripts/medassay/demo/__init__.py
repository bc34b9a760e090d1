"""The demo's data. No real patient, image or model is behind any of it."""

from pathlib import Path

from medassay.demo import arrays, deployment, radiographs, scans, tables
from medassay.settings import Demo


def generate(folder: Path, settings: Demo) -> None:
    tables.generate(folder, settings)
    arrays.generate(folder / "medmnist", settings.seed)
    scans.generate(folder / "scans", settings.seed)
    radiographs.generate(folder / "radiographs", settings.seed)
    deployment.generate(folder / "deployment", settings.seed)
