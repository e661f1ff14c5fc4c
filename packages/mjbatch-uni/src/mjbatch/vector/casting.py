"""What the core's rays may hit: the `Targets` of `core/casting/casting.h`."""

from collections.abc import Mapping

import mujoco
import numpy as np
from numpy.typing import NDArray

from mjbatch.variants.fields import Array
from mjbatch.vector.models import refuse
from mjbatch.vector.obstacles import obstacle_boxes

GEOM_FIELDS = ("geom_pos", "geom_quat", "geom_size", "geom_type", "geom_dataid")

_SURFACES = (
    *("mesh_vert", "mesh_vertadr", "mesh_face", "mesh_faceadr", "mesh_bvhadr", "bvh_child"),
    *("bvh_nodeid", "bvh_aabb", "hfield_size", "hfield_nrow", "hfield_ncol", "hfield_adr"),
    "hfield_data",
)


class Targets:
    def __init__(self, model: mujoco.MjModel, obstacles: Array) -> None:
        if (model.geom_type == int(mujoco.mjtGeom.mjGEOM_SDF)).any():
            refuse("rays against a geom of type sdf")
        centres, _, _, extents = obstacle_boxes(model, obstacles)
        self._model, self._obstacles = model, obstacles.astype(np.int32)
        self._others = np.setdiff1d(np.arange(model.ngeom), obstacles).astype(np.int32)
        self._bounds = np.hstack([centres - extents, centres + extents]).T.astype("f4", order="C")

    def addresses(self, rows: Mapping[str, Array]) -> NDArray[np.uintp]:
        """`rows` has the struct's first fields, each with a row for each world or one for all."""
        words: list[int] = []
        for array in rows.values():
            words += [array.ctypes.data, array[0].size * (len(array) > 1)]
        words += [a.ctypes.data for a in (self._model.geom_bodyid, self._others, self._obstacles)]
        words += [len(self._others), len(self._obstacles), self._bounds.ctypes.data]
        return np.array(words + [getattr(self._model, n).ctypes.data for n in _SURFACES], np.uintp)
