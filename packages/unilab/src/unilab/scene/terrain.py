"""A terrain as terms see it: its height anywhere, and the tile on which each env stands.

Heights are looked up in the plan's own tables, on the env's device, so they are the same on every
backend. Events pose an episode's start as if the ground were flat, and `place` then moves it.
"""

import ctypes
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from unilab.base.env_config import TerrainCfg
from unilab.base.errors import ConfigError
from unilab.base.kernel import kernel_for
from unilab.base.reset_state import ResetTransaction
from unilab.base.rotations import quat_to_matrix
from unilab.base.state import StateStore
from unilab.base.tensors import assign, constant
from unilab.scene.entity import Entity
from unisim import ResetTerm, TerrainPlan

_START_REACH_M = 2.0  # The farthest from its tile's centre that an episode starts, along an axis.
_LANDING_REACH_M = 0.3  # And along x, among gaps.
_FOOTPRINT_MARGIN_M, _FOOTPRINT_POINTS = 0.08, 7


class _Ground(ctypes.Structure):
    """Of `kernel/terrain.h`."""

    _fields_ = (
        ("tables", ctypes.c_void_p * 2),
        ("counts", ctypes.c_int64 * 4),
        ("lengths", ctypes.c_float * 3),
    )


class Terrain:
    """Attributes:
    kind_of_env: the strip on which each env always is.
    level: on which tile of that strip each env's next episode starts. A curriculum may replace it.
    centre: (num_envs, 2), the middle of the tile on which the present episode started.
    origin: (num_envs, 3), the point of the ground to which its start was moved.
    """

    def __init__(
        self,
        cfg: TerrainCfg,
        entities: Iterable[Entity],
        transaction: ResetTransaction,
        state: StateStore,
    ) -> None:
        self.plan = plan = cfg.plan()
        self._transaction = transaction
        self._footprints = {e: _footprint(e) for e in entities if e.layout.root_qpos is not None}
        if not self._footprints:
            raise ConfigError(
                "the scene has a terrain, but no entity that can be put on it; give the robot's "
                "first body a <freejoint/>, or set env.scene.ground.terrain=null"
            )
        num_envs, device = len(transaction.start_qpos), transaction.start_qpos.device
        self._tiles, self._facets = (torch.tensor(t, device=device) for t in _tables(plan))
        self._corner = torch.tensor(plan.corner, device=device)
        if kernel_for(*(tables := (self._tiles, self._facets))):
            self._ground = _Ground(
                tuple(table.data_ptr() for table in tables),
                (*(table.shape[1] for table in tables), plan.levels, len(plan.strips)),
                (*plan.corner, plan.tile_size),
            )

        # Strips take turns, each as often as its share. Within one, so do levels, hardest first.
        turns = np.arange(num_envs) / np.array([[strip.share] for strip in cfg.strips])
        strips, ranks = np.divmod(np.argsort(turns, None, kind="stable")[:num_envs], num_envs)
        self.kind_of_env: list[str] = [plan.strips[strip].kind for strip in strips]
        self._strip = torch.tensor(strips, device=device)
        reach = min(plan.tile_size / 4, _START_REACH_M)
        reaches = [(_LANDING_REACH_M if s.has_landing else reach, reach) for s in plan.strips]
        self._reach = torch.tensor(reaches, device=device)[self._strip]
        self.level = torch.tensor(plan.levels - 1 - ranks % plan.levels, device=device)
        self.centre = state.keep("tile_centre", torch.zeros(num_envs, 2, device=device))
        self.origin = state.keep("origin", torch.zeros(num_envs, 3, device=device))

    def height(self, x: Tensor, y: Tensor) -> Tensor:
        """The ground's z at these points, of any one shape. It is 0 beyond the map."""
        plan, shape = self.plan, x.shape
        if y.shape == shape and (library := kernel_for(x, y, self._tiles)):
            x, y, z = x.contiguous(), y.contiguous(), x.new_empty(shape)
            ground = ctypes.byref(self._ground)
            library.ul_ground_height(ground, x.data_ptr(), y.data_ptr(), z.numel(), z.data_ptr())
            return z
        u, v = (
            ((at.reshape(-1) - low) / plan.tile_size + 1).nan_to_num_().clamp_(0, count + 1.5)
            for at, low, count in zip(
                (x, y), plan.corner, (plan.levels, len(plan.strips)), strict=True
            )
        )
        tile = v.int().add_(u.int(), alpha=len(plan.strips) + 2)
        along_x, along_y, stride, first = (row.index_select(0, tile) for row in self._tiles)
        u, v = u.frac_().mul_(along_x), v.frac_().mul_(along_y)
        cell = first.addcmul_(u.floor(), stride).add_(v.floor()).int()
        facet = cell.mul_(2).add_(u.frac_() < v.frac_())
        base, by_u, by_v = (row.index_select(0, facet) for row in self._facets)
        return base.addcmul_(by_u, u).addcmul_(by_v, v).view(shape)

    def heights_near(self, pos_w: Tensor, reach: float) -> Tensor:
        """The ground's z under `pos_w` (..., 3), and then `reach` away along ±x and ±y."""
        x = pos_w[..., :1] + constant((0.0, reach, -reach, 0.0, 0.0), pos_w.device)
        y = pos_w[..., 1:2] + constant((0.0, 0.0, 0.0, reach, -reach), pos_w.device)
        return self.height(x, y)

    def rise_near(self, pos_w: Tensor, reach: float) -> Tensor:
        """How much higher the ground is than under `pos_w` (..., 3), `reach` away along x or y."""
        heights = self.heights_near(pos_w, reach)
        return heights.amax(-1) - heights[..., 0]

    def place(self, mask: Tensor, draw: Tensor) -> None:
        """Move the staged start of the envs in `mask` onto their tiles. `draw` is from [-1, 1]².

        Floating entities move together over the ground, and each rises by the highest point of it
        that lies beneath.
        """
        size = self.plan.tile_size
        centre = self._corner + (torch.stack([self.level, self._strip], dim=1) + 0.5) * size
        shift = centre + draw * self._reach
        assign(self.centre, mask, centre)
        assign(self.origin, mask, torch.cat([shift, self.height(*shift.T)[:, None]], dim=1))
        rows = mask.nonzero()[:, 0] if mask.is_cpu else slice(None)  # which only saves work
        for entity, footprint in self._footprints.items():
            pose = self._transaction.staged(ResetTerm.QPOS)[:, entity.layout.root_qpos :]
            pos, quat = pose[:, :3].clone(), pose[:, 3:7]
            pos[:, :2] += shift
            beneath = pos[rows, :2, None] + quat_to_matrix(quat[rows])[:, :2] @ footprint
            pos[rows, 2] += self.height(*beneath.unbind(1)).amax(1)
            entity.write_root_pose(mask, pos, quat)


def _footprint(entity: Entity) -> Tensor:
    """(3, points) in the root's frame: a grid over all that lies under the entity's bodies."""
    turn = entity.root_matrix_w[0]
    offsets = entity.body_pos_w[0] - entity.root_pos_w[0]
    lows, highs = offsets.amin(0) - _FOOTPRINT_MARGIN_M, offsets.amax(0) + _FOOTPRINT_MARGIN_M
    shares = torch.linspace(0, 1, _FOOTPRINT_POINTS, device=turn.device)
    points = torch.cartesian_prod(shares, shares) * (highs - lows)[:2] + lows[:2]
    return (points @ turn[:2]).T


def _tables(plan: TerrainPlan) -> tuple[np.ndarray, np.ndarray]:
    """A column for each tile, with a flat ring around the map, and a column for each facet.

    A tile's holds its length in cells along x and y, its cells in a row, and its first cell.
    """
    tiles = np.zeros((plan.levels + 2, len(plan.strips) + 2, 4), np.float32)
    cells, count = [np.zeros((1, 2, 3))], 1
    for index, tile in enumerate(plan.tiles()):
        facets = np.pad(tile.facets(), [(0, 1), (0, 1), (0, 0), (0, 0)])  # for the flat rest
        level, strip = divmod(index, len(plan.strips))
        tiles[level + 1, strip + 1] = (
            *np.divide(plan.tile_size, tile.cell),
            facets.shape[1],
            count,
        )
        cells.append(facets.reshape(-1, 2, 3))
        count += len(cells[-1])
    return tiles.reshape(-1, 4).T.copy(), np.concatenate(cells).reshape(-1, 3).T.astype("f4", "C")
