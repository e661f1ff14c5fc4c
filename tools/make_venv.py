"""Make or refresh .venv: the three packages editable, with every extra and the developer tools.

`tools/run` calls this with a stamp of the project files, which is stored once the install is whole.
"""

import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 (this runs on whatever python3 is)
    sys.exit("UniLab needs Python 3.11 or newer. Name one with PYTHON=python3.11 tools/run ...")

import fcntl
import tomllib

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
TORCH = "torch==2.13.*"


def _torch() -> list[str]:
    """The release that we develop on, unless .venv has a torch of the user's own choice."""
    return [] if any(VENV.glob("lib/*/site-packages/torch")) else [TORCH]


def pip_calls() -> list[list[str]]:
    """Other people's packages first, then ours alone, so that ours are never sought on an index."""
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]["dev"]
    members = ["--no-deps", "--no-build-isolation"]
    names = set()
    for path in sorted(ROOT.glob("packages/*/pyproject.toml")):
        project = tomllib.loads(path.read_text())["project"]
        names.add(project["name"])
        members += ["--editable", str(path.parent)]
        wanted += project["dependencies"]
        for extra in project.get("optional-dependencies", {}).values():
            wanted += extra
    wanted += _torch()
    return [[line for line in wanted if re.split(r"[^\w-]", line)[0] not in names], members]


def check_core(python: Path) -> None:
    """pip hides why a build went without the C++ core, so say it here."""
    package = ROOT / "packages" / "mjbatch-uni"
    if not shutil.which((os.environ.get("CXX") or "c++").split()[0]):
        print("There is no C++ compiler, so physics will be slower. Install g++ or clang++.")
    elif not (package / "src/mjbatch/vector/core-baseline.so").exists():
        subprocess.run([python, package / "hatch_build.py"], check=False)
        print("The C++ core did not compile, as shown above, so physics will be slower.")


def main(stamp: str) -> None:
    stamp_file, python = VENV / "stamp", VENV / "bin" / "python"
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # two commands started together install once
        previous = stamp_file.read_text() if stamp_file.exists() else None
        if previous == stamp and python.exists():
            return
        print(f"Installing UniLab into {VENV}. The first time takes a few minutes.", flush=True)
        moved = previous is not None and previous.rsplit(" ", 2)[0] != stamp.rsplit(" ", 2)[0]
        if moved or not python.exists() or not (VENV / "bin" / "pip").exists():
            venv.create(VENV, clear=True, with_pip=True, symlinks=True)
        for arguments in pip_calls():
            install = [str(python), "-m", "pip", "install", "--quiet", *arguments]
            if subprocess.run(install, cwd=ROOT, check=False).returncode:
                sys.exit("The install failed, as pip says above. Run the command again to retry.")
        check_core(python)
        stamp_file.write_text(stamp)


if __name__ == "__main__":
    main(sys.argv[1])
