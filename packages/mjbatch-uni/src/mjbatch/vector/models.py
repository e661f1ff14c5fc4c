"""A model with the values in which its simulations differ, and the words for refusing it."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import mujoco
import numpy as np

from mjbatch.executor import UnsupportedError
from mjbatch.variants.fields import Array, model_field


@dataclass(frozen=True)
class Models:
    """A model, and the fields in which its simulations differ, each of shape (k, ...)."""

    model: mujoco.MjModel
    rows: Mapping[str, Array]

    def values(self, field: str) -> Array:
        """Shape (k, ...), or (1, ...) if all have the same."""
        if field in self.rows:
            return np.asarray(self.rows[field])
        return np.asarray(model_field(self.model, field))[None]

    def name(self, kind: str, index: int) -> str:
        """Such as "geom 'foot'", or "geom 3 of body 'calf'"."""
        if kind == "dof":
            kind, index = "joint", self.model.dof_jntid[index]
        if name := mujoco.mj_id2name(self.model, mujoco.mju_str2Type(kind), index):
            return f"{kind} {name!r}"
        owners = {"geom": self.model.geom_bodyid, "joint": self.model.jnt_bodyid}.get(kind)
        return f"{kind} {index}" + (
            "" if owners is None else f" of {self.name('body', owners[index])}"
        )

    def disables(self, *flags: str) -> bool:
        """Whether the model disables any of these, by MJCF's words for them."""
        bits = (getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}") for flag in flags)
        return any(self.model.opt.disableflags & bit for bit in bits)


def refuse(what: str) -> NoReturn:
    raise UnsupportedError(f"the vector executor does not support {what}")


@functools.cache
def word(enum: Any, value: int) -> str:
    """MJCF's word for a value of one of MuJoCo's enums."""
    return str(enum(value).name).partition("_")[2].lower()
