"""Warp itself: its devices, its graphs, its kernel cache, and the arrays that callers hand over.

Streams: all work goes on the device's own Warp stream. That is a blocking stream, which CUDA orders
both ways against the default stream, where torch works unless it is told otherwise. The default
stream itself cannot be captured.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import warp as wp

from unisim.errors import PlanError, SimError
from unisim.reset import Array

_log = logging.getLogger("unisim")


def open_device(name: str) -> wp.Device:
    if wp.config.log_level == wp.LOG_INFO:  # the default: a banner, and a line for each kernel
        wp.config.log_level = wp.LOG_WARNING
    wp.init()
    known = [device.alias for device in wp.get_devices()]
    if (name := "cuda:0" if name == "cuda" else name) not in known:
        raise PlanError(
            f"the mjwarp backend cannot simulate on {name!r}; Warp finds {', '.join(known)}. "
            "Choose one of those, or the mujoco backend"
        )
    device = wp.get_device(name)
    if device.is_cuda:
        require_graphs(device)
    return device


def require_graphs(gpu: wp.Device) -> None:
    """MuJoCo Warp's graphs loop and allocate, and ours rely on the order of the streams."""
    if not wp.is_conditional_graph_supported():
        raise SimError("the mjwarp backend needs CUDA 12.4 or newer; update the NVIDIA driver")
    if not gpu.is_mempool_enabled:
        raise SimError(
            f"the mjwarp backend needs CUDA's memory pools, which are off on {gpu.alias}; unset "
            "WARP_ENABLE_MEMPOOLS_AT_INIT, or choose the mujoco backend if the device has none"
        )
    if not gpu.stream.is_blocking:
        raise SimError(
            f"Warp's stream on {gpu.alias} is not ordered against the default stream; leave it as "
            "Warp made it, and do not call `warp.set_stream`"
        )


def capture(work: Callable[[], None]) -> wp.Graph:
    """Record `work` on the present device without running it. Its kernels are compiled now."""
    with telling_of_compiles(), wp.ScopedCapture() as recording:
        work()
    return recording.graph


def can_skip(device: wp.Device) -> bool:
    """Whether MuJoCo Warp may run inside a graph's branch. It allocates, which CUDA bars there."""
    return bool(device.is_cpu)


def only_if(condition: wp.array, work: Callable[[], None]) -> None:
    """Run `work` if `condition[0]` is set. Running it regardless must come to the same."""
    if can_skip(condition.device):
        wp.capture_if(condition, work)
    else:
        work()


def borrow(array: Array, dtype: type, shape: tuple[int, ...], what: str) -> wp.array:
    """A checked view of a caller's array, since a kernel would read past the end of a wrong one."""
    device = wp.get_device()
    if isinstance(array, np.ndarray):
        array = np.require(array, wp.dtype_to_numpy(dtype), ["C", "W"])
        view = wp.array(array, dtype, device=device, copy=device.is_cuda)
    else:
        view = wp.from_dlpack(array)
    if (view.shape, view.dtype, view.device) != (shape, dtype, device):
        raise ValueError(
            f"{what} must be {dtype.__name__} of shape {shape} on {device}, "
            f"not {view.dtype.__name__} of shape {view.shape} on {view.device}"
        )
    return view


def floats(array: wp.array, columns: int) -> wp.array:
    """A view of a per-world array of floats or vectors, as (worlds, columns, the rest)."""
    plain = array if array.dtype is wp.float32 else array.view(wp.float32)
    return plain.reshape((len(array), columns, -1))


_told_of_compiles = threading.Event()


@contextmanager
def telling_of_compiles() -> Iterator[None]:
    """Say once why nothing seems to happen. Warp has no hook for it, but its cache changes."""
    cache, done = Path(wp.config.kernel_cache_dir), threading.Event()

    def changed() -> int:
        return cache.stat().st_mtime_ns if cache.exists() else 0

    def watch(before: int) -> None:
        while not (_told_of_compiles.is_set() or done.wait(0.2)):
            if changed() != before:
                _told_of_compiles.set()
                _log.warning(  # the one level that Python shows unasked
                    "MuJoCo Warp is compiling kernels for this scene, which can take minutes. "
                    f"They are kept in {cache}"
                )

    watcher = threading.Thread(target=watch, args=(changed(),), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
