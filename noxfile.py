"""The project's checks. `tools/run nox` runs all but `slow`, `torch`, `bench` and `release`.

They use the environment that nox itself runs in, which `tools/run` keeps fresh.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import nox

nox.options.default_venv_backend = "none"

MJBATCH = Path("packages/mjbatch-uni")
COMPILE_CORE = ("python", str(MJBATCH / "hatch_build.py"))
COMPILE_KERNEL = ("python", "packages/unilab/hatch_build.py")
IN_PARALLEL = ("--numprocesses=logical", "--maxprocesses=4", "--dist=worksteal")

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every process of a test compiles all afresh
# With a test on every core, NumPy's threads only spin. And freed memory is soon wanted again.
THRIFTY = {
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}


def cached(compiler: str = os.environ.get("CXX") or "c++") -> dict[str, str]:
    """The environment in which unchanged C++ is not compiled again, if there is a ccache."""
    if not shutil.which("ccache"):
        return {"CXX": compiler}
    folders = {"CCACHE_DIR": str(Path(".nox/ccache").absolute()), "CCACHE_BASEDIR": "/"}
    return {"CXX": f"ccache {compiler}", **folders}


@nox.session
def lint(session: nox.Session) -> None:
    """Style and likely mistakes, in source and tests."""
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session
def workflows(session: nox.Session) -> None:
    """GitHub's workflows, by actionlint."""
    if not shutil.which("actionlint"):
        session.skip("actionlint is not on the PATH; conda-forge and Homebrew have it")
    session.run("actionlint", *sorted(Path(".github/workflows").glob("*.yml")))


@nox.session
def types(session: nox.Session) -> None:
    """The type checker, on source only."""
    session.run("mypy")


@nox.session
def contracts(session: nox.Session) -> None:
    """The package boundaries, the backend conformance suite and the decision records' rules."""
    session.run("lint-imports", "--no-cache")
    session.run("pytest", *IN_PARALLEL, "-m", "contract", *session.posargs, env=THRIFTY)


@nox.session
def tests(session: nox.Session) -> None:
    """All other tests but the slow ones."""
    others = "not contract and not slow"
    session.run("pytest", *IN_PARALLEL, "-m", others, *session.posargs, env=THRIFTY)


@nox.session
def cpp(session: nox.Session) -> None:
    """The C++'s format, and every build of it with warnings as errors."""
    sources = [*MJBATCH.glob("core/**/*.*"), *Path("packages/unilab/kernel").iterdir()]
    session.run("clang-format", "--dry-run", "--Werror", *sources, log=False)
    with tempfile.TemporaryDirectory() as folder:
        warnings = "-Wall -Wextra -Wshadow -Wdouble-promotion -Werror"
        session.run(*COMPILE_CORE, "--folder", folder, f"--flags={warnings}", env=cached())
        session.run(*COMPILE_KERNEL, folder, *warnings.split(), env=cached())


@nox.session
def sanitize(session: nox.Session) -> None:
    """The executor's and the kernel's tests, under GCC's ASan and UBSan."""
    best = "from mjbatch.vector.library import load_core; print(load_core().build)"
    build = subprocess.check_output(["python", "-c", best], text=True).strip()
    # Python is not linked with these, and the sanitizer must be loaded before anything else.
    runtimes = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    flags = "-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
    with tempfile.TemporaryDirectory() as folder:
        options = ("--builds", build, "--folder", folder, f"--flags={flags}")
        session.run(*COMPILE_CORE, *options, env=cached("g++"))
        session.run(*COMPILE_KERNEL, folder, *flags.split(), env=cached("g++"))
        environment = THRIFTY | {
            "MJBATCH_VECTOR_BUILD": f"{folder}/core-{build}.so",
            "UNILAB_KERNEL": f"{folder}/kernel-{build}.so",
            "LD_PRELOAD": " ".join(runtimes),
            "ASAN_OPTIONS": "detect_leaks=0",  # Python frees little when it exits
        }
        tests = str(MJBATCH / "tests/vector"), "packages/unilab/tests/rl/test_kernel.py"
        session.run(
            "pytest", *IN_PARALLEL, "--capture=sys", *tests, *session.posargs, env=environment
        )


@nox.session
def build(session: nox.Session) -> None:
    """Each package's sdist, and its wheel from that, into dist/."""
    shutil.rmtree("dist", ignore_errors=True)
    for package in sorted(Path("packages").iterdir()):
        command = ("python", "-m", "build", "--no-isolation", "--outdir", "dist", str(package))
        session.run(*command, silent=True, env=cached())
    session.run("python", "tools/check_wheels.py", "dist")


@nox.session(default=False)
def slow(session: nox.Session) -> None:
    """Full trainings held to their scores, and installs into clean environments."""
    session.run("pytest", "-m", "slow", *session.posargs)


@nox.session(default=False)
@nox.parametrize("version", ["2.7.0", "2.14.1"], ids=["oldest", "newest"])
def torch(session: nox.Session, version: str) -> None:
    """unilab's tests on each end of the range of torch that it accepts. Each takes several GB."""
    folder = Path(".nox", f"torch-{version}").absolute()
    if not (folder / "torch").exists():
        session.run("python", "-m", "pip", "install", "-q", "--target", folder, f"torch=={version}")
    environment = {"PYTHONPATH": str(folder)}
    check = f"import torch; assert torch.__version__.startswith('{version}')"
    session.run("python", "-c", check, env=environment)
    tests = session.posargs or ["packages/unilab", "tests/test_stored_files.py"]
    if version == "2.7.0":  # The other libraries' learners need a newer torch than we do.
        tests = [*tests, "--ignore=packages/unilab/tests/adapters/test_other_learners.py"]
    session.run("pytest", *IN_PARALLEL, *tests, env=environment)


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Ours against the peers, written into docs/performance.md. `-- trainings` times the tasks."""
    session.run("python", "tools/benchmarks/page.py", *session.posargs)


@nox.session(default=False)
def release(session: nox.Session) -> None:
    """`-- PACKAGE`: its sdist and wheel into dist/, checked, and tested in a clean environment."""
    session.run("python", "tools/release.py", *session.posargs)
