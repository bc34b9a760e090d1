import platform
import stat

import pytest

from medassay.pipeline.kernel_cache import CACHE_VARIABLE, kernel_folder


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in (CACHE_VARIABLE, "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


def test_results_folders_share_one_private_cache(tmp_path, home):
    folder = kernel_folder("code", tmp_path / "first")
    assert folder == kernel_folder("code", tmp_path / "second")
    assert folder.parent == home / ".cache" / "medassay"
    assert stat.S_IMODE(folder.parent.stat().st_mode) == 0o700
    assert list(folder.parent.iterdir()) == []


def test_other_code_and_other_machines_have_folders_of_their_own(tmp_path, monkeypatch):
    folders = {kernel_folder("code", tmp_path), kernel_folder("newer code", tmp_path)}
    monkeypatch.setattr(platform, "node", lambda: "another node")
    assert len(folders | {kernel_folder("code", tmp_path)}) == 3


def test_the_environment_chooses_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    assert kernel_folder("code", tmp_path).parent == tmp_path / "caches" / "medassay"
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "scratch"))
    assert kernel_folder("code", tmp_path).parent == tmp_path / "scratch"


def test_the_results_folder_serves_where_the_home_folder_cannot_be_written(tmp_path, home):
    home.write_text("a file, since root may write in any folder")
    assert kernel_folder("code", tmp_path / "results").parent == tmp_path / "results"
