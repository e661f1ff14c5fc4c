"""What works in this install, for `unilab doctor`.

Each probe runs in a process of its own, and this module imports only the standard library until
then. So a library that fails to import, crashes or hangs spoils only its own finding.
"""

import json
import os
import platform
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from typing import TYPE_CHECKING, Literal, NamedTuple

from unilab.base.children import start_child
from unilab.config.builtin import robot_files
from unilab.process_context import usable_cores

if TYPE_CHECKING:
    from packaging.requirements import Requirement

    from unisim import ScenePlan

TIMEOUT_S = 120.0

_OURS = ("unilab", "unisim", "mjbatch-uni")
_VARIABLES = ("MJBATCH_VECTOR_BUILD", "UNILAB_KERNEL", "MUJOCO_GL")
_REINSTALL = "in the checkout, run: pip install ."  # by name, pip would fetch other people's


class Finding(NamedTuple):
    """Training works without what is `missing`, and not with what is `broken`."""

    name: str
    status: Literal["ok", "missing", "broken"]
    detail: str
    fix: str | None = None


def diagnose() -> dict[str, list[Finding]]:
    with ThreadPoolExecutor(len(_PROBES)) as threads:
        return dict(zip(_PROBES, threads.map(_in_a_process, _PROBES), strict=True))


def _versions() -> Iterator[Finding]:
    yield Finding("python", "ok", f"{platform.python_version()} at {sys.executable}")
    yield Finding("unilab", "ok", metadata.version("unilab"))
    for name, wanted in _needs("unilab", "").items():
        fits, detail = _installed(wanted)
        fix = _REINSTALL if name in _OURS else f"pip install {shlex.quote(str(wanted))}"
        yield Finding(name, "ok", detail) if fits else Finding(name, "broken", detail, fix)


def _extras() -> Iterator[Finding]:
    base = _needs("unilab", "")
    for extra in metadata.metadata("unilab").get_all("Provides-Extra", []):
        needs = _needs("unilab", extra)
        found = {name: _installed(wanted) for name, wanted in needs.items() if name not in base}
        detail = ", ".join(f"{name} {text}" for name, (_, text) in found.items())
        if all(fits for fits, _ in found.values()):
            yield Finding(extra, "ok", detail)
        else:
            fix = f'in the checkout, run: pip install ".[{extra}]"'
            yield Finding(extra, "missing", detail, fix)


def _needs(package: str, extra: str) -> dict[str, "Requirement"]:
    """What `package[extra]` requires, and what our packages among that require in turn."""
    from packaging.requirements import Requirement

    try:
        lines = metadata.requires(package) or []
    except metadata.PackageNotFoundError:
        return {}
    needs = {}
    for wanted in map(Requirement, lines):
        if wanted.marker is None or wanted.marker.evaluate({"extra": extra}):
            wanted.marker = None
            needs[wanted.name] = wanted
            if wanted.name in _OURS and _installed(wanted)[0]:
                for inner in wanted.extras or [""]:
                    needs |= _needs(wanted.name, inner)
    return needs


def _installed(wanted: "Requirement") -> tuple[bool, str]:
    try:
        version = metadata.version(wanted.name)
    except metadata.PackageNotFoundError:
        return False, "is not installed"
    if wanted.specifier.contains(version, prereleases=True):
        return True, version
    return False, f"{version} is outside {wanted.specifier}"


def _devices() -> Iterator[Finding]:
    import torch

    from unilab.base.kernel import kernel

    cores = usable_cores()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    (torch.ones(2, 2) @ torch.ones(2)).numpy()
    yield Finding("cpu", "ok", f"{cores} cores ({platform.machine()}), {memory:.0f} GiB of memory")
    if kernel():
        yield Finding("kernel", "ok", "compiled")
    else:
        fix = f"install g++ or clang++; then, {_REINSTALL}"
        yield Finding("kernel", "missing", "training takes about twice as long without it", fix)
    if torch.backends.mps.is_available():
        yield Finding("mps", "ok", "Apple's GPU")
    elif torch.cuda.is_available():
        for index in range(torch.cuda.device_count()):
            try:
                gpu = torch.cuda.get_device_properties(index)
                torch.ones(2, device=f"cuda:{index}").sum().item()
                size = f"{gpu.total_memory / 2**30:.0f} GiB"
                yield Finding(f"cuda:{index}", "ok", f"{gpu.name}, {size}")
            except RuntimeError as error:
                fix = "free its memory, or install a build of torch that supports this GPU"
                yield Finding(f"cuda:{index}", "missing", str(error).partition("\n")[0], fix)
    elif not shutil.which("nvidia-smi"):
        yield Finding("gpu", "ok", "none, and none is needed")
    elif torch.version.cuda is None:
        detail = f"there is an NVIDIA driver, but torch {torch.__version__} has no CUDA"
        yield Finding("gpu", "missing", detail, "install a CUDA build of the same version of torch")
    else:
        detail = f"torch has CUDA {torch.version.cuda}, but sees no GPU"
        yield Finding("gpu", "missing", detail, "check nvidia-smi and CUDA_VISIBLE_DEVICES")


def _plan() -> "ScenePlan":
    from unisim import EntityPlan, ScenePlan

    return ScenePlan(num_envs=1, entities=(EntityPlan("robot", robot_files()["cartpole"]),))


def _physics() -> Iterator[Finding]:
    import numpy as np

    from unisim import create_backend

    with create_backend("mujoco", _plan()) as backend:
        backend.step(np.zeros((1, backend.layout.nu), np.float32))
        info = backend.info
    if info.executor == "vector":
        yield Finding("executor", "ok", f"vector: {info.executor_reason}")
    else:
        fix = f"install g++ or clang++; then, {_REINSTALL}"
        yield Finding("executor", "missing", f"exact only: {info.executor_reason}", fix)


def _rendering() -> Iterator[Finding]:
    import numpy as np

    from unisim import Playback, RenderError, create_backend

    with create_backend("mujoco", _plan(), {"executor": "exact"}) as backend:
        qpos = np.zeros((1, backend.layout.nq))
    try:
        with Playback(_plan(), [0], 32, 24) as playback:
            playback.render(qpos)
        yield Finding("offscreen", "ok", "drew a test picture")
    except RenderError as error:
        fix = "on Debian or Ubuntu, run: apt-get install libosmesa6"
        fix = f"unset MUJOCO_GL; {fix}" if os.environ.get("MUJOCO_GL") else fix
        tried = [line.strip() for line in str(error).splitlines()]
        yield Finding("offscreen", "missing", "; ".join(tried[1:] or tried), fix)


_MUJOCO_PACKAGE = "mujoco"
_PROBES: dict[str, tuple[Callable[[], Iterator[Finding]], str, str]] = {
    # Each with what it tries, and the library to suspect if it fails.
    "versions": (_versions, "packages", "packaging"),
    "devices": (_devices, "torch", "torch"),
    "physics": (_physics, "executor", _MUJOCO_PACKAGE),
    "rendering": (_rendering, "offscreen", _MUJOCO_PACKAGE),
    "extras": (_extras, "packages", "packaging"),
}


def _in_a_process(section: str) -> list[Finding]:
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        child = start_child(_probe, section, stdout=out, stderr=errors)
        child.wait_up_to(TIMEOUT_S)
        code, cause = child.returncode, f"it {child.exit_reason}"
        child.end()
        out.seek(0), errors.seek(0)
        printed, said = (file.read().decode(errors="replace") for file in (out, errors))
    if code == 0 and printed:
        return [Finding(*each) for each in json.loads(printed.splitlines()[-1])]
    if code is not None and code >= 0 and said.strip():
        cause = said.strip().splitlines()[-1]
    _, name, suspect = _PROBES[section]
    fix = f"pip uninstall {'numpy' if 'numpy' in cause.lower() else suspect}; then, {_REINSTALL}"
    if variable := next((each for each in _VARIABLES if each in cause), None):
        fix = f"unset {variable}"
    elif suspect == _MUJOCO_PACKAGE and os.environ.get("MUJOCO_GL"):  # which it loads on import
        fix = f"unset MUJOCO_GL. If that is not it: {fix}"
    return [Finding(name, "broken", cause, fix)]


def _probe(section: str) -> None:
    print("\n" + json.dumps(list(_PROBES[section][0]())))
