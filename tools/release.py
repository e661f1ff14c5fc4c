"""Build a package's sdist and wheel into dist/, check them, and test the wheel in a new venv.

Nothing is uploaded. That environment holds the package, what it depends on, and pytest. Other
people's packages have our names on the public index, so pip is never asked for one of ours by name:
the siblings that a package needs are built here too, and installed as files.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from check_wheels import PACKAGES, require_whole
from packaging.requirements import Requirement

ROOT = PACKAGES.parent
TEST_TOOLS = ("pytest", "hypothesis")


@dataclass(frozen=True)
class Trial:
    """A package's quick `tests`, and the modules that it must do `without`."""

    tests: tuple[str, ...]
    without: tuple[str, ...]


TRIALS = {  # each package needs those before it
    "mjbatch-uni": Trial(
        ("test_batch.py", "test_routing.py", "vector/test_lanes.py"),
        without=("unisim", "unilab", "torch"),
    ),
    "unisim": Trial(
        ("test_conformance.py::test_conformance_of_each_executor", "test_model_files.py"),
        without=("unilab", "torch", "warp"),
    ),
    "unilab": Trial(
        ("cli/test_verbs.py", "cli/test_help.py", "training/test_evaluation.py"),
        without=("warp", "matplotlib", "wandb"),
    ),
}


def project(name: str) -> dict[str, Any]:
    return dict(tomllib.loads((PACKAGES / name / "pyproject.toml").read_text())["project"])


def with_siblings(name: str) -> list[str]:
    return list(TRIALS)[: list(TRIALS).index(name) + 1]


def third_party(name: str) -> list[str]:
    """All that the index is asked for, to test `name`."""
    tools = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]["dev"]
    wanted = [line for each in with_siblings(name) for line in project(each)["dependencies"]]
    return [line for line in wanted if Requirement(line).name not in TRIALS] + [
        line for line in tools if Requirement(line).name in TEST_TOOLS
    ]


def check_version(name: str, tag: str | None) -> None:
    version = project(name)["version"]
    if tag not in (None, f"{name}-v{version}"):
        sys.exit(f"the tag is {tag}, but this checkout has {name}-v{version}; change one of them")
    changelog = PACKAGES / name / "CHANGELOG.md"
    if re.findall(r"^## (\S+)", changelog.read_text(), re.MULTILINE)[:1] != [version]:
        sys.exit(f"{changelog} does not begin with {version}; add a section `## {version}`")


def run(*command: str | Path, folder: Path | None = None, clean: bool = False) -> None:
    """`clean` keeps out the variables that would lead Python to other packages."""
    hidden = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "MJBATCH_VECTOR_BUILD") if clean else ()
    environment = {key: value for key, value in os.environ.items() if key not in hidden}
    if subprocess.run(command, cwd=folder, env=environment, check=False).returncode:
        sys.exit(f"This failed, as shown above: {' '.join(map(str, command))}")


def build(name: str, folder: Path) -> Path:
    """Write the sdist into `folder`, and the wheel that it builds. Returns the wheel, checked."""
    print(f"Building {name}", flush=True)
    run(sys.executable, "-m", "build", "-q", "--no-isolation", "-o", folder, PACKAGES / name)
    run(sys.executable, "-m", "twine", "check", "--strict", *folder.iterdir())
    (wheel,) = folder.glob("*.whl")
    with tempfile.TemporaryDirectory() as site, zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
        if name != "unisim" and not any(Path(site).rglob("*-baseline.so")):
            sys.exit(f"{wheel.name} lacks its compiled part; install g++ or clang++, and try again")
        require_whole(PACKAGES / name / "src", Path(site))
    return wheel


def try_alone(name: str, wheels: Sequence[Path]) -> None:
    print(f"Testing {name} in a clean environment", flush=True)
    trial = TRIALS[name]
    with tempfile.TemporaryDirectory() as scratch:
        empty, python = Path(scratch, "empty"), Path(scratch, "venv/bin/python")
        empty.mkdir()

        def inside(*arguments: str | Path) -> None:
            run(python, *arguments, folder=empty, clean=True)

        run(sys.executable, "-m", "venv", python.parents[1], clean=True)
        inside("-m", "pip", "install", "--quiet", "--no-compile", *third_party(name))
        inside("-m", "pip", "install", "--quiet", "--no-index", "--no-deps", *wheels)
        inside("-m", "pip", "check")
        present = f"[m for m in {trial.without} if importlib.util.find_spec(m)]"
        inside("-c", f"import importlib.util; assert not (unwanted := {present}), unwanted")
        tests = [PACKAGES / name / "tests" / test for test in trial.tests]
        inside("-m", "pytest", "-q", "-p", "no:cacheprovider", *tests)


def main() -> None:
    parser = argparse.ArgumentParser(prog="nox -s release --", description=__doc__)
    parser.add_argument("packages", nargs="+", choices=TRIALS)
    parser.add_argument("--tag", help="refuse unless this is PACKAGE-vVERSION")
    args = parser.parse_args()
    names = [name for name in TRIALS if name in args.packages]
    for name in names:
        check_version(name, args.tag)
    with tempfile.TemporaryDirectory() as scratch:
        wheels = {name: build(name, Path(scratch, name)) for name in with_siblings(names[-1])}
        for name in names:
            try_alone(name, [wheels[each] for each in with_siblings(name)])
            for path in sorted(wheels[name].parent.iterdir()):  # dist/ gets only what has passed
                (ROOT / "dist").mkdir(exist_ok=True)
                shutil.copy(path, ROOT / "dist")
                print(f"Ready: dist/{path.name}", flush=True)


if __name__ == "__main__":
    main()
