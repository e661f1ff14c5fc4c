"""The release's guards. `nox -s release` itself needs an index and some minutes."""

import importlib
import runpy
import shutil
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
NAMES = {path.parent.name for path in ROOT.glob("packages/*/pyproject.toml")}


@pytest.fixture
def release(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return importlib.import_module("release")


@pytest.mark.parametrize("name", sorted(NAMES))
def test_the_index_is_never_asked_for_a_name_of_ours(release, name):
    asked = {Requirement(line).name for line in release.third_party(name)}
    assert "mujoco" in asked and not asked & NAMES
    assert ("torch" in asked) == (name == "unilab")


@pytest.mark.parametrize("name", sorted(NAMES))
def test_each_package_has_its_changelog_its_tag_and_its_quick_tests(release, name):
    release.check_version(name, f"{name}-v{release.project(name)['version']}")
    workflow = yaml.load((ROOT / ".github/workflows/release.yml").read_text(), yaml.BaseLoader)
    assert f"{name}-v*" in workflow["on"]["push"]["tags"]
    for test in release.TRIALS[name].tests:
        file, _, function = test.partition("::")
        defined = runpy.run_path(str(ROOT / "packages" / name / "tests" / file))
        assert not function or function in defined


def test_a_wrong_tag_and_a_stale_changelog_are_refused(release, tmp_path, monkeypatch):
    with pytest.raises(SystemExit, match=r"the tag is unisim-v1\.0"):
        release.check_version("unisim", "unisim-v1.0")
    (tmp_path / "unisim").mkdir()
    shutil.copy(ROOT / "packages/unisim/pyproject.toml", tmp_path / "unisim")
    (tmp_path / "unisim/CHANGELOG.md").write_text("# Changelog\n\n## 1.0\n")
    monkeypatch.setattr(release, "PACKAGES", tmp_path)
    with pytest.raises(SystemExit, match="does not begin with"):
        release.check_version("unisim", None)
