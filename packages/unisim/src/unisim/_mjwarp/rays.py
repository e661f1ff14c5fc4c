"""Casts one sensor's rays in every group of worlds. Its arrays are made once."""

from collections.abc import Sequence

import mujoco_warp as mjw
import warp as wp
from mujoco_warp._src.types import vec6

from unisim._mjwarp import kernels
from unisim._mjwarp.worlds import Worlds
from unisim.backend import Rays

_ALL_GROUPS = vec6(-1, -1, -1, -1, -1, -1)


class Caster:
    def __init__(self, rays: Rays, groups: Sequence[Worlds]) -> None:
        count, self._reach, self._groups = len(rays.rows), rays.reach, groups
        self._rows = wp.array(rays.rows.reshape(count, 2, 3), dtype=wp.vec3)
        self._no_body = wp.full(count, -1, dtype=int)
        self._scratch = [
            [
                wp.zeros((worlds.count, count), dtype=kind)
                for kind in (*[wp.vec3] * 3, bool, float, int)
            ]
            for worlds in groups
        ]
        self._distances = wp.zeros((sum(worlds.count for worlds in groups), count), dtype=float)

    def cast(self, poses: wp.array, mask: wp.array) -> wp.array:
        for worlds, scratch in zip(self._groups, self._scratch, strict=True):
            starts, directions, normals, wanted, found, geoms = scratch
            inputs = [worlds.envs, poses, mask, self._rows]
            wp.launch(kernels.aim_rays, found.shape, inputs, [starts, directions, wanted])
            aimed = starts, directions, _ALL_GROUPS, True, self._no_body
            mjw.rays(worlds.model, worlds.data, *aimed, found, geoms, normals, mask=wanted)
            wp.launch(
                kernels.report_rays,
                found.shape,
                [worlds.envs, found, self._reach],
                [self._distances],
            )
        return self._distances
