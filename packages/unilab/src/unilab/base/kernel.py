"""Loads the compiled kernel, `kernel/kernel.cpp`, if the package was built with it.

All that it does is also written in torch. UNILAB_KERNEL forces `avx512`, `avx2`, `baseline`, the
path of a library, or `none`.
"""

import ctypes
import os
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from unilab.base.errors import ConfigError

_FOLDER = Path(__file__).parent
_BUILDS = ("baseline", "avx2", "avx512")  # by what `ul_cpu_level` returns
_TYPES = {"p": ctypes.c_void_p, "i": ctypes.c_int, "l": ctypes.c_int64, "f": ctypes.c_float}
_ARGUMENTS = {
    "ul_forward": "pppfpllppi",
    "ul_moments": "pllipppp",
    "ul_ppo_gradient": "pppppi",
    "ul_step": "ppi",
    "ul_tracking_errors": "pppli",
    "ul_rotation": "ipllplllp",
    "ul_squares": "pllplllifp",
    "ul_assign": "pllpllfpli",
    "ul_noise": "pplip",
    "ul_observe": "pippppplpll",
    "ul_ground_height": "ppplp",
}


def runnable_builds() -> list[str]:
    """The builds that are installed and that this CPU can run, the fastest last."""
    try:
        level = ctypes.CDLL(str(_FOLDER / "kernel-baseline.so")).ul_cpu_level()
    except OSError:
        return []
    return [build for build in _BUILDS[: level + 1] if (_FOLDER / f"kernel-{build}.so").exists()]


@cache
def kernel() -> ctypes.CDLL | None:
    choices = ["none", *runnable_builds()]
    if (build := os.environ.get("UNILAB_KERNEL") or choices[-1]) == "none":
        return None
    if build not in choices and not Path(build).is_file():
        raise ConfigError(
            f"UNILAB_KERNEL={build} is no build that this machine can run; "
            f"choose from {', '.join(choices)}"
        )
    library = ctypes.CDLL(str(_FOLDER / f"kernel-{build}.so" if build in choices else build))
    for name, arguments in _ARGUMENTS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = None, [_TYPES[letter] for letter in arguments]
    return library


def kernel_for(*tensors: Tensor) -> ctypes.CDLL | None:
    """The kernel, if it can stand in for torch with these: plain floats in the host's memory."""
    for tensor in tensors:
        is_plain = type(tensor) is Tensor and tensor.dtype is torch.float32
        if not (is_plain and tensor.is_cpu) or tensor.requires_grad:
            return None
    return kernel()


def rows(tensor: Tensor) -> tuple[int, ...]:
    """A tensor of two axes, as the kernel's `Rows`."""
    return (tensor.data_ptr(), *tensor.stride())


def address(tensor: Tensor | None) -> int | None:
    return None if tensor is None else tensor.data_ptr()
