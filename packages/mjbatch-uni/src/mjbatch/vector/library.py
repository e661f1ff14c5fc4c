"""Finds and loads the compiled core: the fastest build that this CPU can run.

The environment variable MJBATCH_VECTOR_BUILD forces one: `avx512`, `avx2`, `baseline`, or the path
of a library. `core/core.cpp` documents the functions.
"""

import ctypes
import enum
import functools
import itertools
import os
from ctypes import POINTER, c_bool, c_char_p, c_double, c_float, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

from mjbatch.executor import UnsupportedError

BUILD_VARIABLE = "MJBATCH_VECTOR_BUILD"

_FOLDER = Path(__file__).parent
_BUILDS = ("baseline", "avx2", "avx512")  # By what `mjv_cpu_level` returns.
_SIGNATURES: dict[str, tuple[Any, ...]] = {  # The result, then the arguments.
    "mjv_cpu_level": (c_int,),
    "mjv_field": (c_char_p, c_int, POINTER(c_int)),
    "mjv_create": (c_void_p,),
    "mjv_destroy": (None, c_void_p),
    "mjv_set_table": (c_bool, c_void_p, c_char_p, c_void_p, c_int, c_int),
    "mjv_set_hulls": (None, c_void_p, c_void_p, c_void_p, c_int),
    "mjv_start": (None, c_void_p, c_int, c_void_p, c_void_p, c_int64),
    "mjv_lend": (None, c_void_p, c_int, c_void_p),
    "mjv_bind": (None, c_void_p, c_int, c_void_p, c_int, c_int, c_int, c_int),
    "mjv_step": (None, c_void_p, c_void_p, c_int64, c_int, c_int, c_double),
    "mjv_set_const": (None, c_void_p, c_void_p, c_int64),
    "mjv_cast": (None, c_void_p, c_void_p, c_int64, *[c_void_p] * 3, c_int, c_float, c_void_p),
}


class Role(enum.IntEnum):
    """What the core does with a field: see `core/fields.h`."""

    INPUT = 0
    STATE = 1
    CONSTANT = 2
    OUTPUT = 3


class Core:
    """One build of the core. `fields` lists what it reads and writes, in its own order."""

    def __init__(self, path: Path) -> None:
        self.build = path.stem.removeprefix("core-")
        try:
            self.functions = ctypes.CDLL(str(path))
        except OSError as error:
            raise UnsupportedError(f"the vector executor cannot be loaded: {error}") from error
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(self.functions, name)
            function.restype, function.argtypes = result, arguments
        self.fields: dict[str, Role] = {}
        role = c_int()
        for index in itertools.count():
            if not (field := self.functions.mjv_field(index, role)):
                break
            self.fields[field.decode()] = Role(role.value)


_load = functools.cache(Core)


def runnable_builds() -> list[str]:
    """The builds that are installed and that this CPU can run, the fastest last."""
    if not _path("baseline").exists():
        return []
    level = _load(_path("baseline")).functions.mjv_cpu_level()
    return [build for build in _BUILDS[: level + 1] if _path(build).exists()]


def load_core() -> Core:
    forced = os.environ.get(BUILD_VARIABLE, "")
    if os.sep in forced and Path(forced).is_file():
        return _load(Path(forced))
    if not (builds := runnable_builds()):
        raise UnsupportedError(
            "mjbatch-uni was installed without a C++ compiler, so it has only the slower exact "
            "executor (install g++ or clang++, then reinstall it)"
        )
    if forced and forced not in builds:
        raise ValueError(
            f"{BUILD_VARIABLE}={forced} is no build that this machine can run; "
            f"choose from {', '.join(builds)}"
        )
    return _load(_path(forced or builds[-1]))


def _path(build: str) -> Path:
    return _FOLDER / f"core-{build}.so"
