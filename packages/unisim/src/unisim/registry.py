"""Backends by name. Listing them loads no engine.

Another package adds one through the entry-point group `unisim.backends`, naming a `BackendEntry` in
a module that is cheap to import.
"""

import enum
import logging
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Any

from unisim.backend import SimBackend
from unisim.capabilities import EVERYTHING, DomainRandomizationCapabilities
from unisim.errors import PlanError, SimError, closest
from unisim.plan import ScenePlan


class BackendKind(enum.Enum):
    HOST_BRIDGE = "host_bridge"
    """Physics runs on the CPU, on NumPy arrays that the caller may copy to a device."""

    DEVICE_RESIDENT = "device_resident"
    """Physics runs on the caller's device, on arrays that it shares through DLPack.

    On a GPU, a call takes effect in order with the work on the device's default stream.
    """


@dataclass(frozen=True)
class BackendEntry:
    """`create(plan, options, device)` validates its own options and builds the backend.

    `carriers` are the kinds of device on which a caller may hold the arrays that it exchanges.
    `threads_option` names the option that caps its CPU threads, for callers that share the cores.
    `needs_nvidia` says that its `cuda` is NVIDIA's alone, although ROCm's devices have that name.
    """

    name: str
    summary: str
    create: Callable[[ScenePlan, Mapping[str, Any], str], SimBackend]
    kind: BackendKind = BackendKind.HOST_BRIDGE
    carriers: tuple[str, ...] = ("cpu",)
    capabilities: DomainRandomizationCapabilities = DomainRandomizationCapabilities()
    threads_option: str | None = None
    needs_nvidia: bool = False


def _create_mujoco(plan: ScenePlan, options: Mapping[str, Any], device: str) -> SimBackend:
    from unisim._mujoco.backend import MujocoBackend

    return MujocoBackend(plan, options)


_MUJOCO = BackendEntry(
    name="mujoco",
    summary="MuJoCo on CPU threads",
    create=_create_mujoco,
    carriers=("cpu", "cuda"),
    capabilities=EVERYTHING,
    threads_option="threads",
)


def _create_mjwarp(plan: ScenePlan, options: Mapping[str, Any], device: str) -> SimBackend:
    if not (find_spec("warp") and find_spec("mujoco_warp")):
        raise SimError(
            'the mjwarp backend needs MuJoCo Warp; run `pip install ".[mjwarp]"` in the checkout'
        )
    from unisim._mjwarp.backend import MjwarpBackend

    return MjwarpBackend(plan, options, device)


_MJWARP = BackendEntry(
    name="mjwarp",
    summary="MuJoCo Warp on an NVIDIA GPU, or slowly on one CPU core",
    create=_create_mjwarp,
    kind=BackendKind.DEVICE_RESIDENT,
    carriers=("cpu", "cuda"),
    capabilities=EVERYTHING,
    needs_nvidia=True,
)


def backends() -> dict[str, BackendEntry]:
    """Every installed backend. One that cannot be loaded is left out, with a warning."""
    entries = [_MUJOCO, _MJWARP]
    for point in entry_points(group="unisim.backends"):
        try:
            if not isinstance(entry := point.load(), BackendEntry):
                raise TypeError("it is not a BackendEntry")
            entries.append(entry)
        except Exception as error:
            logging.getLogger("unisim").warning(
                f"the backend `{point.name} = {point.value}` cannot be loaded "
                f"({type(error).__name__}: {error}); mend or uninstall its package"
            )
    return {entry.name: entry for entry in entries}


def find_backend(name: str) -> BackendEntry:
    return _find_backend(name, tuple(sys.path))


@cache  # a run asks dozens of times, and each search reads every installed package's metadata
def _find_backend(name: str, search_path: tuple[str, ...]) -> BackendEntry:
    known = backends()
    if name not in known:
        raise PlanError(f"no backend is called {name!r}; {closest(name, known)}")
    return known[name]


def create_backend(
    name: str, plan: ScenePlan, options: Mapping[str, Any] | None = None, device: str = "cpu"
) -> SimBackend:
    """Build `plan` on the backend `name`. `device` is where the caller holds its arrays."""
    return find_backend(name).create(plan, options or {}, device)
