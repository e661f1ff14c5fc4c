"""Compiles the kernel, once for each instruction set, when the package is built.

Without a working C++ compiler (`CXX`, or else `c++`) the package is built without it.
`python hatch_build.py [FOLDER [FLAG...]]` compiles it in place, as an editable install does.
"""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parent
IN_PLACE = ROOT / "src" / "unilab" / "base"

# No -ffast-math: a NaN must reach the optimizer's guard.
FLAGS = "-std=c++17 -O3 -ffp-contract=fast -fno-math-errno -fvisibility=hidden -fPIC -pthread"
BUILDS = {"baseline": ""}
if platform.machine() in ("x86_64", "AMD64"):
    BUILDS["avx2"] = "-mavx2 -mfma"
    BUILDS["avx512"] = "-mavx2 -mfma -mavx512f -mavx512dq -mprefer-vector-width=512"


def compile_kernel(folder: Path, flags: Sequence[str] = ()) -> list[Path]:
    compiler, source = shlex.split(os.environ.get("CXX") or "c++"), ROOT / "kernel" / "kernel.cpp"
    libraries = [folder / f"kernel-{build}.so" for build in BUILDS]
    for library in libraries:
        library.unlink(missing_ok=True)  # A running process keeps the old file, and none is stale.
    for library, own in zip(libraries, BUILDS.values(), strict=True):
        command = [*compiler, *FLAGS.split(), *own.split(), *flags]
        with tempfile.TemporaryDirectory() as scratch:  # in two steps, which ccache needs
            subprocess.run([*command, "-c", source, "-o", f"{scratch}/kernel.o"], check=True)
            subprocess.run([*command, "-shared", f"{scratch}/kernel.o", "-o", library], check=True)
    return libraries


class KernelHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = Path(tempfile.mkdtemp())
        try:
            libraries = compile_kernel(IN_PLACE if version == "editable" else self._scratch)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"unilab will train without its kernel, more slowly: {error}")
            return
        if version != "editable":
            system = sysconfig.get_platform().replace("universal2", platform.machine())
            build_data["tag"] = "py3-none-" + system.replace("-", "_").replace(".", "_")
            build_data["pure_python"] = False
            build_data["force_include"] |= {str(p): f"unilab/base/{p.name}" for p in libraries}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._scratch)


if __name__ == "__main__":
    compile_kernel(Path(sys.argv[1]) if sys.argv[1:] else IN_PLACE, sys.argv[2:])
