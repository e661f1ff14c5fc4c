"""Compiles the vector executor's core, once for each instruction set, when the package is built.

Without a working C++ compiler (`CXX`, or else `c++`) the package is built without the core.
`python hatch_build.py` compiles it in place, as an editable install does; see its `--help`.
"""

import argparse
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parent
IN_PLACE = ROOT / "src" / "mjbatch" / "vector"

# No -ffast-math: the core relies on NaN, on infinity, and on sums staying in their order.
FLAGS = ("-std=c++17", "-O3", "-ffp-contract=fast", "-fno-math-errno", "-fvisibility=hidden")
BUILDS: dict[str, tuple[str, ...]] = {"baseline": ()}
if platform.machine() in ("x86_64", "AMD64"):
    BUILDS["avx2"] = ("-mavx2", "-mfma", "-mtune=skylake")
    BUILDS["avx512"] = (*BUILDS["avx2"], "-mavx512f", "-mavx512dq", "-mprefer-vector-width=512")


class CompileError(Exception):
    """The compiler is missing, or refused the source."""


def compile_core(
    folder: Path, builds: Sequence[str] = tuple(BUILDS), flags: Sequence[str] = ()
) -> list[Path]:
    """Compile each of `builds` into `folder`, with further `flags`, and return the libraries."""
    compiler = shlex.split(os.environ.get("CXX") or "c++")

    def compile_one(build: str) -> Path:
        library = folder / f"core-{build}.so"
        command = [*compiler, *FLAGS, *BUILDS[build], *flags, "-fPIC", "-pthread"]
        library.unlink(missing_ok=True)  # A running process keeps the old file, and none is stale.
        try:
            with tempfile.TemporaryDirectory() as scratch:  # in two steps, which ccache needs
                core, unit = ROOT / "core", f"{scratch}/core.o"
                for step in (
                    ("-I", core, "-c", core / "core.cpp", "-o", unit),
                    ("-shared", unit, "-o", library),
                ):
                    subprocess.run([*command, *step], check=True, capture_output=True, text=True)
        except subprocess.CalledProcessError as error:
            raise CompileError(
                f"{shlex.join(map(str, error.cmd))} failed:\n{error.stderr}"
            ) from error
        except OSError as error:
            raise CompileError(f"cannot run {compiler[0]}: {error.strerror}") from error
        return library

    with ThreadPoolExecutor(len(builds)) as threads:
        return list(threads.map(compile_one, builds))


class CoreHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = Path(tempfile.mkdtemp())
        try:
            libraries = compile_core(IN_PLACE if version == "editable" else self._scratch)
        except CompileError as error:
            self.app.display_warning(f"mjbatch-uni will have only its exact executor: {error}")
            return
        if version != "editable":
            system = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-{system.replace('universal2', platform.machine())}"
            for library in libraries:
                build_data["force_include"][str(library)] = f"mjbatch/vector/{library.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compile the vector executor's core.")
    parser.add_argument("--builds", nargs="+", choices=BUILDS, default=list(BUILDS))
    parser.add_argument("--folder", type=Path, default=IN_PLACE)
    parser.add_argument("--flags", type=shlex.split, default=[], help="such as --flags='-O1 -g'")
    args = parser.parse_args()
    try:
        compile_core(args.folder, args.builds, args.flags)
    except CompileError as problem:
        sys.exit(str(problem))


if __name__ == "__main__":
    main()
