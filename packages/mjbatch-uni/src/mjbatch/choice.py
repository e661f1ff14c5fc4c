"""Settles which executor runs some models."""

from collections.abc import Iterable, Mapping

import mujoco
import numpy as np

from mjbatch.executor import UnsupportedError
from mjbatch.variants.fields import Array
from mjbatch.vector.library import load_core
from mjbatch.vector.models import Models
from mjbatch.vector.support import shortcuts_of_solver
from mjbatch.vector.tables import pack

EXECUTORS = ("auto", "exact", "vector")

MOST_TOUCHING_DOFS = 76
"""Of the trees that may touch each other, counting up to six for each: a dozen loose parts.

Each world of a heap has contacts of its own, and the lanes factor the union of them all. So beyond
this, `mj_step` on each world alone can be faster.
"""


def choose_executor(
    wanted: str, models: Iterable[tuple[mujoco.MjModel, Mapping[str, Array]]]
) -> tuple[str, str]:
    """One executor for all of `models`, each with its per-simulation rows, and the reason."""
    if wanted not in EXECUTORS:
        raise ValueError(f"unknown executor {wanted!r}; choose from {', '.join(EXECUTORS)}")
    if wanted == "exact":
        return "exact", "requested"
    shortcuts: list[str] = []
    try:
        core = load_core()
        for model, rows in models:
            touching = pack(Models(model, rows), core.fields).touching_trees
            if wanted == "auto" and _dofs_of_heap(model, touching) > MOST_TOUCHING_DOFS:
                return (
                    "exact",
                    f"it is the faster for a heap of {len(np.unique(touching))} loose parts",
                )
            shortcuts = shortcuts or shortcuts_of_solver(model.opt)
    except UnsupportedError as error:
        if wanted == "vector":
            raise UnsupportedError(f"{error}; use the executor 'exact' or 'auto'") from None
        return "exact", str(error)
    cause = "requested" if wanted == "vector" else "the model is supported"
    solved = f"; it is solved to convergence, despite {', '.join(shortcuts)}" if shortcuts else ""
    return "vector", f"{cause} ({core.build} build){solved}"


def _dofs_of_heap(model: mujoco.MjModel, touching: Array) -> int:
    """Of the trees that may touch another. A robot's further joints fill in little."""
    return int(model.tree_dofnum[np.unique(touching)].clip(max=6).sum())
