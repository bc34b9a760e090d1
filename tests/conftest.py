import os
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("studies", "scans", "browser")

from medassay import limits  # noqa: E402
from studies import CHECKOUT, Study  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def shared_caches(tmp_path_factory):
    """Compiles the kernels and the bytecode once, not once for every results folder."""
    cache = tmp_path_factory.mktemp("cache")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(NUMBA_CACHE_DIR=str(cache / "numba"), MPLCONFIGDIR=str(cache / "matplotlib"))


@pytest.fixture(autouse=True)
def usual_limits():
    limits.use({})


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "study")


@pytest.fixture(scope="session")
def reference():
    """Public data with known answers. It is not part of the repository, since its terms differ."""
    folder = Path(os.environ.get("MEDASSAY_REFERENCE", CHECKOUT.parent / "shared" / "reference"))
    if not folder.is_dir():
        pytest.skip("the reference data is absent; MEDASSAY_REFERENCE names its folder")
    return folder


@pytest.fixture(scope="session")
def oracle(tmp_path_factory):
    """The real medmnist package. Importing it makes ~/.medmnist, so it gets another home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        package = pytest.importorskip("medmnist", reason="install it with `pip install --no-deps medmnist`")
        for module in ("evaluator", "utils"):
            import_module(f"medmnist.{module}")
    return package
