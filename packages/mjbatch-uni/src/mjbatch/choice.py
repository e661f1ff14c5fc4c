"""Settles which executor runs some models."""

from collections.abc import Iterable, Mapping

import mujoco

from mjbatch.executor import UnsupportedError
from mjbatch.variants.fields import Array
from mjbatch.vector.library import load_core
from mjbatch.vector.support import Models
from mjbatch.vector.tables import pack

EXECUTORS = ("auto", "exact", "vector")


def choose_executor(
    wanted: str, models: Iterable[tuple[mujoco.MjModel, Mapping[str, Array]]]
) -> tuple[str, str]:
    """One executor for all of `models`, each with its per-simulation rows, and the reason."""
    if wanted not in EXECUTORS:
        raise ValueError(f"unknown executor {wanted!r}; choose from {', '.join(EXECUTORS)}")
    if wanted == "exact":
        return "exact", "requested"
    try:
        core = load_core()
        for model, rows in models:
            pack(Models(model, rows), core.fields)
    except UnsupportedError as error:
        if wanted == "vector":
            raise UnsupportedError(f"{error}; use the executor 'exact' or 'auto'") from None
        return "exact", str(error)
    cause = "requested" if wanted == "vector" else "the model is supported"
    return "vector", f"{cause} ({core.build} build)"
