"""Settles which executor runs some models."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from mjbatch.executor import UnsupportedError
from mjbatch.variants.fields import Array
from mjbatch.vector.library import load_core
from mjbatch.vector.models import Models
from mjbatch.vector.support import shortcuts_of_solver
from mjbatch.vector.tables import Packed, pack

EXECUTORS = ("auto", "exact", "vector")

MOST_TOUCHING_DOFS = 76
"""Of the trees that may touch each other, counting up to six for each: a dozen loose parts.

Each world of a heap has contacts of its own, and the lanes factor the union of them all. So beyond
this, `mj_step` on each world alone can be faster.
"""


class Choice(NamedTuple):
    """`packed` has each model's tables, if the executor is `vector`."""

    executor: str
    reason: str
    packed: Sequence[Packed] = ()


def choose_executor(
    wanted: str, models: Iterable[tuple[mujoco.MjModel, Mapping[str, Array]]]
) -> Choice:
    """One executor for all of `models`, each with its per-simulation rows."""
    if wanted not in EXECUTORS:
        raise ValueError(f"unknown executor {wanted!r}; choose from {', '.join(EXECUTORS)}")
    if wanted == "exact":
        return Choice("exact", "requested")
    shortcuts, packed = list[str](), []
    try:
        core = load_core()
        for model, rows in models:
            packed.append(pack(Models(model, rows), core.fields))
            touching = packed[-1].touching_trees
            if wanted == "auto" and _dofs_of_heap(model, touching) > MOST_TOUCHING_DOFS:
                parts = len(np.unique(touching))
                return Choice("exact", f"it is the faster for a heap of {parts} loose parts")
            shortcuts = shortcuts or shortcuts_of_solver(model.opt)
    except UnsupportedError as error:
        if wanted == "vector":
            raise UnsupportedError(f"{error}; use the executor 'exact' or 'auto'") from None
        return Choice("exact", str(error))
    cause = "requested" if wanted == "vector" else "the model is supported"
    solved = f"; it is solved to convergence, despite {', '.join(shortcuts)}" if shortcuts else ""
    return Choice("vector", f"{cause} ({core.build} build){solved}", packed)


def _dofs_of_heap(model: mujoco.MjModel, touching: Array) -> int:
    """Of the trees that may touch another. A robot's further joints fill in little."""
    return int(model.tree_dofnum[np.unique(touching)].clip(max=6).sum())
