"""The project's checks. `tools/run nox` runs all but `slow`; `tools/run nox -s NAME` runs one.

They use the environment that nox itself runs in, which `tools/run` keeps fresh.
"""

import shutil
from pathlib import Path

import nox

nox.options.default_venv_backend = "none"


@nox.session
def lint(session: nox.Session) -> None:
    """Style and likely mistakes, in source and tests."""
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session
def types(session: nox.Session) -> None:
    """The type checker, on source only."""
    session.run("mypy")


@nox.session
def contracts(session: nox.Session) -> None:
    """The package boundaries, the backend conformance suite and the decision records' rules."""
    session.run("lint-imports", "--no-cache")
    session.run("pytest", "-m", "contract", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """All other tests but the slow ones."""
    session.run("pytest", "-m", "not contract and not slow", *session.posargs)


@nox.session
def build(session: nox.Session) -> None:
    """Each package's sdist, and its wheel from that, into dist/."""
    shutil.rmtree("dist", ignore_errors=True)
    for package in sorted(Path("packages").iterdir()):
        command = ("python", "-m", "build", "--no-isolation", "--outdir", "dist", str(package))
        session.run(*command, silent=True)
    session.run("python", "tools/check_wheels.py", "dist")


@nox.session(default=False)
def slow(session: nox.Session) -> None:
    """Full trainings held to their scores, and installs into clean environments."""
    session.run("pytest", "-m", "slow", *session.posargs)
