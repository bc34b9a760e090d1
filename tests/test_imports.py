"""Imports point one way, as docs/architecture.md lists the packages."""

import ast
import re

from studies import CHECKOUT

PACKAGE = CHECKOUT / "workflow_scripts" / "medassay"
TABLE = (CHECKOUT / "docs" / "architecture.md").read_text().partition("## Modules")[2].partition("\n## ")[0]
LAYERS = [name for row in re.findall(r"^\| (`.*?) \|", TABLE, re.MULTILINE) for name in re.findall(r"`(\w+)", row)]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_a_package_imports_only_those_below_it():
    files = [path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE or not path.name.startswith("__")]
    layer_of = {path: path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in files}
    assert set(layer_of.values()) == set(LAYERS)
    upwards = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path, layer in layer_of.items()
        for name in imported_by(path)
        if name.startswith("medassay.") and name.split(".")[1] not in (*LAYERS[LAYERS.index(layer) :], "__version__")
    ]
    assert upwards == []


def test_nothing_imports_pytorch_or_a_tests_oracle():
    libraries = {name.partition(".")[0] for path in PACKAGE.rglob("*.py") for name in imported_by(path)}
    assert "numpy" in libraries
    assert libraries.isdisjoint({"torch", "monai", "medmnist", "medpy", "surface_distance", "statsmodels"})
