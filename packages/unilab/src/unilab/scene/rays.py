"""Depth cameras and lidars: when they capture, how they err, and how late they are seen.

All envs capture at the same steps, and an env also when its episode starts.
"""

from math import ceil, floor, radians, tan

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unilab.base.bridge import Bridge
from unilab.base.errors import ConfigError
from unilab.base.ray_config import RaySensorCfg
from unilab.base.rotations import quat_from_euler, quat_mul, quat_to_matrix, rotate
from unilab.base.state import StateStore
from unilab.base.tensors import Chosen, assign, constant
from unilab.scene.entity import Entity
from unisim import Marker, Picture, Rays, Reading

_FOV_DEG = {"pinhole": (58.0, 87.0), "spinning": (30.0, 360.0)}
_MOST_FLOATS = 2**30
_MOST_MARKERS = 256
_MARKER_RGBA = (1.0, 0.25, 0.1, 1.0)


class RaySensor:
    """Attributes:
    value: (num_envs, rays), row by row. A pinhole reads depth along its x, and others distance.
    """

    def __init__(
        self,
        cfg: RaySensorCfg,
        carrier: Entity,
        bridge: Bridge,
        state: StateStore,
        rng: torch.Generator,
        step_dt: float,
    ) -> None:
        if not bridge.backend.capabilities.casts_rays:
            raise ConfigError(
                f"the {bridge.backend.info.name} backend lacks casts_rays; choose another backend"
            )
        self.cfg, self._carrier, self._bridge, self._rng = cfg, carrier, bridge, rng
        self._per_step = min(1.0, (cfg.rate_hz or np.inf) * step_dt)
        self._delays = tuple(round(delay / step_dt) for delay in cfg.delay_s or (0, 0))
        (starts, directions), (near, far), device = _pattern(cfg), cfg.range, bridge.device
        slant = directions[:, :1] if cfg.pattern == "pinhole" else np.ones((len(starts), 1))
        rows = np.hstack([starts + directions * near / slant, directions]).astype(np.float32)
        self._rays = Rays(rows, float((far - near) / slant.min()))
        self._slant = torch.tensor(slant[:, 0], dtype=torch.float32, device=device)
        self._turn = quat_from_euler(torch.tensor([list(map(radians, cfg.rpy_deg))])).to(device)

        count, kept = bridge.num_envs, 1 + ceil(self._delays[1] * self._per_step)
        if count * kept * len(rows) > _MOST_FLOATS:
            raise ConfigError(
                f"its captures would take over {_MOST_FLOATS >> 28} GB; lower its resolution or "
                "delay_s, or env.num_envs"
            )
        self.value = state.keep("value", torch.zeros(count, len(rows), device=device))
        self._everyone = torch.ones(count, dtype=torch.bool, device=device)
        if kept > 1:  # a ring, in which capture number n is at n % kept
            self._past = state.keep("past", self.value.new_zeros(kept, count, len(rows)))
            self._delay = state.keep("delay", torch.zeros(count, dtype=torch.int64, device=device))
        self._kept = kept
        for reading in (Reading.BODY_POS, Reading.BODY_QUAT):
            bridge.read(reading)
        self.value.copy_(self._depths(self._everyone))

    def advance(self, step: int) -> None:
        """`step` is how many the env has taken."""
        number = self._captures_by(step)
        if number > self._captures_by(step - 1):
            newest = self._past[number % self._kept] if self._kept > 1 else self.value
            newest.copy_(self._spoilt(self._depths(self._everyone)))
        if self._kept > 1:
            places = [
                self._captures_by(step - late) % self._kept for late in range(self._delays[1] + 1)
            ]
            place = constant(tuple(places), self.value.device)[self._delay].long()
            rows = place * len(place) + torch.arange(len(place), device=place.device)
            torch.index_select(self._past.flatten(0, 1), 0, rows, out=self.value)

    def restart(self, mask: Tensor, chosen: Chosen) -> None:
        """Begin as if it had always seen what it sees now."""
        seen = chosen.spread(self._spoilt(chosen.take(self._depths(mask))))
        assign(self.value, mask, seen)
        if self._kept > 1:
            for capture in self._past:
                assign(capture, mask, seen)
            draws = chosen.uniform(self._rng, (self._delays[0], self._delays[1] + 1))
            assign(self._delay, mask, chosen.spread(draws[:, 0].long().clamp_(max=self._delays[1])))

    def markers(self) -> list[list[Marker]]:
        """Where each env's rays meet something just now, and a line for each corner's."""
        (near, far), (rows, columns) = self.cfg.range, self.cfg.resolution
        depths, poses = self._depths(self._everyone).cpu(), self._pose().cpu()
        starts, directions = torch.from_numpy(self._rays.rows).chunk(2, dim=1)
        ends = starts + directions * ((depths - near) / self._slant.cpu())[..., None]
        corners = sorted({0, columns - 1, (rows - 1) * columns, rows * columns - 1})
        every, markers = ceil(rows * columns / _MOST_MARKERS), []
        for pose, own, depth in zip(poses, ends, depths, strict=True):
            begun, met = (pose[:3] + p @ quat_to_matrix(pose[None, 3:])[0].T for p in (starts, own))
            lines = zip(begun[corners].tolist(), met[corners].tolist(), strict=True)
            hits = met[::every][depth[::every] < far - 1e-4].tolist()
            markers.append([Marker(tuple(a), 0.002, _MARKER_RGBA, tuple(b)) for a, b in lines])
            markers[-1] += [Marker(tuple(point), 0.012, _MARKER_RGBA) for point in hits]
        return markers

    def picture(self, label: str, env_id: int) -> Picture:
        """What the policy is given: near is bright, and a dropped ray is black."""
        (near, far), seen = self.cfg.range, self.value[env_id].cpu().numpy()
        brightness = np.where(seen > 0, 1 - 0.9 * (seen - near) / (far - near), 0)
        return Picture(label, brightness.reshape(self.cfg.resolution))

    def _captures_by(self, step: int) -> int:
        return floor(step * self._per_step + 1e-6)

    def _pose(self) -> Tensor:
        carrier, site = self._carrier, self.cfg.site
        pos, quat = carrier.site_pose_w(site) if site else (carrier.root_pos_w, carrier.root_quat_w)
        axes = quat_to_matrix(quat)
        if self.cfg.level:
            heading = torch.atan2(axes[:, 1, 0], axes[:, 0, 0])
            quat = quat_from_euler(heading[:, None] * constant((0.0, 0.0, 1.0), pos.device))
            axes = quat_to_matrix(quat)
        offset = rotate(axes, constant(self.cfg.pos, pos.device).expand_as(pos))
        return torch.cat([pos + offset, quat_mul(quat, self._turn.expand_as(quat))], dim=1)

    def _depths(self, mask: Tensor) -> Tensor:
        near, far = self.cfg.range
        distances = self._bridge.cast_rays(self._rays, self._pose(), mask)
        return (distances * self._slant).add_(near).clamp_(max=far)

    def _spoilt(self, depths: Tensor) -> Tensor:
        cfg, rng = self.cfg, self._rng
        if cfg.noise_std:
            noise = torch.empty_like(depths).normal_(0, cfg.noise_std, generator=rng)
            depths = noise.add_(depths).clamp_(*cfg.range)
        if cfg.dropout:
            depths = depths * (torch.empty_like(depths).uniform_(generator=rng) >= cfg.dropout)
        return depths


def _pattern(cfg: RaySensorCfg) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each ray's start and direction, through the middle of its cell of the view."""
    shares = (0.5 - (np.arange(count) + 0.5) / count for count in cfg.resolution)
    up, left = (part.ravel() for part in np.meshgrid(*shares, indexing="ij"))
    ahead = np.ones_like(up)
    if cfg.pattern == "grid":
        height, width = cfg.size or (1.0, 1.0)
        return np.column_stack([0 * ahead, width * left, height * up]), np.outer(ahead, (1, 0, 0))
    height, width = map(radians, cfg.fov_deg or _FOV_DEG[cfg.pattern])
    if cfg.pattern == "pinhole":
        parts = [ahead, 2 * tan(width / 2) * left, 2 * tan(height / 2) * up]
    else:
        parts = [np.cos(width * left), np.sin(width * left), np.tan(height * up)]
    directions = np.column_stack(parts)
    return 0 * directions, directions / np.linalg.norm(directions, axis=1, keepdims=True)
