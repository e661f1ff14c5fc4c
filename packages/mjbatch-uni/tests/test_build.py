"""Without a compiler, the package still builds and runs."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent
USE = """
import mujoco, mjbatch
batch = mjbatch.Batch(mujoco.MjModel.from_xml_string("<mujoco/>"), 2)
batch.step()
print(batch.executor, batch.executor_reason)
"""


def test_without_a_compiler_it_builds_runs_on_exact_and_says_so(tmp_path):
    pytest.importorskip("hatchling")
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    environment = {**os.environ, "CXX": "no-such-compiler", "PYTHONPATH": str(tmp_path / "site")}
    options = {"env": environment, "check": True, "capture_output": True, "text": True}
    built = subprocess.run(command, cwd=PACKAGE, **options)
    assert "cannot run no-such-compiler" in built.stderr
    (wheel,) = tmp_path.glob("*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    said = subprocess.run([sys.executable, "-c", USE], **options).stdout
    assert said.startswith("exact") and "without a C++ compiler" in said
