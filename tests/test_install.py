"""Both ways to install give our three packages in a clean environment, and that install trains."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("route", ["wheels", "git"])
def test_a_clean_install_trains_in_an_empty_folder(route, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    scripts, empty = tmp_path / "venv/bin", tmp_path / "empty"
    requirement = [f"git+{ROOT.as_uri()}"]
    if route == "wheels":
        for package in (ROOT / "packages").iterdir():
            build = ["build", "--no-isolation", "--outdir", tmp_path / "dist", package]
            subprocess.run([sys.executable, "-m", *build], check=True)
        requirement = ["--find-links", tmp_path / "dist", "unilab"]
    subprocess.run(
        [scripts / "pip", "install", "--quiet", "--no-compile", *requirement], check=True
    )

    empty.mkdir()
    short = ["training.max_env_steps=20000", "eval.episodes=8"]
    subprocess.run([scripts / "unilab", "train", *short], cwd=empty, check=True)
    assert [path.name for path in empty.iterdir()] == ["runs"]
    (record,) = empty.glob("runs/*/run_config.json")
    versions = json.loads(record.read_text())["versions"]
    assert all(
        int(versions[name].split(".")[0]) >= 2026 for name in ("unilab", "unisim", "mjbatch-uni")
    )
