"""doctor, on this install and on installs that are broken on purpose."""

import json
import os
import subprocess
import sys
from importlib.metadata import version

import pytest

import unilab
from unilab.reports import diagnosis

UNILAB = """\
Name: unilab
Version: 2026.12.0
Requires-Dist: numpy<1
Requires-Dist: unisim>=2026.12
Provides-Extra: present
Requires-Dist: pytest; extra == 'present'
Provides-Extra: absent
Requires-Dist: nothing-of-this-name; extra == 'absent'
"""


@pytest.fixture
def shadow(write, tmp_path, monkeypatch):
    """shadow("torch.py", text) puts a file ahead of what is installed, for new processes."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "shadow"), prepend=os.pathsep)
    monkeypatch.setattr(sys, "path", [str(tmp_path / "shadow"), *sys.path])
    return lambda name, text: write(f"shadow/{name}", text)


def test_a_sound_install_is_ready_and_names_the_executor_that_training_gets(cli, opengl, tmp_path):
    code, output, _ = cli("doctor", "--json")
    report = {each["name"]: each for section in json.loads(output).values() for each in section}
    assert code == 0 and not list(tmp_path.iterdir())
    for name in ("torch", "mujoco", "mjbatch-uni"):
        assert report[name]["detail"] == version(name)
    assert report["cpu"]["status"] == report["offscreen"]["status"] == "ok"
    with unilab.make("cartpole", ["env.num_envs=1"]) as env:
        assert env.backend.info.executor_reason in report["executor"]["detail"]


def test_it_outlives_a_torch_that_crashes_and_a_mujoco_that_does_not_import(shadow):
    shadow("torch.py", "import os; os.kill(os.getpid(), 9)")
    shadow("mujoco.py", "raise ImportError('libmujoco.so: cannot open shared object file')")
    done = subprocess.run(
        [sys.executable, "-m", "unilab", "doctor"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (1, "")
    for expected in ("signal 9 (Killed)", "uninstall torch", "libmujoco.so", "uninstall mujoco"):
        assert expected in done.stdout
    assert version("numpy") in done.stdout and "Ready" not in done.stdout


def test_a_probe_that_hangs_is_given_up(shadow, monkeypatch):
    shadow("torch.py", "import time; time.sleep(60)")
    monkeypatch.setattr(diagnosis, "TIMEOUT_S", 0.3)
    (finding,) = diagnosis._in_a_process("devices")
    assert finding.status == "broken" and "stopped answering" in finding.detail


def test_ranges_and_extras_come_from_the_packages_metadata(shadow):
    shadow("unilab-2026.12.0.dist-info/METADATA", UNILAB)
    shadow("unisim-1.0.1.dist-info/METADATA", "Name: unisim\nVersion: 1.0.1\n")
    versions = {each.name: each for each in diagnosis._in_a_process("versions")}
    assert versions["numpy"].fix == "pip install 'numpy<1'"
    assert versions["unisim"].status == "broken" and versions["unisim"].fix.endswith("install .")
    present, absent = diagnosis._in_a_process("extras")
    assert present == ("present", "ok", f"pytest {version('pytest')}", None)
    assert absent.status == "missing" and 'pip install ".[absent]"' in absent.fix


def test_without_the_core_or_opengl_it_says_why_and_training_is_still_possible(
    monkeypatch, tmp_path
):
    monkeypatch.setattr("mjbatch.vector.library._FOLDER", tmp_path)
    (executor,) = diagnosis._physics()
    assert executor.status == "missing" and "without a C++ compiler" in executor.detail
    monkeypatch.setenv("MUJOCO_GL", "no_such_back_end")
    (rendering,) = diagnosis._rendering()
    assert rendering.status == "missing" and "no_such_back_end" in rendering.detail
    assert "unset MUJOCO_GL" in rendering.fix
