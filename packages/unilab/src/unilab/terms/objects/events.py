"""Placing several objects."""

import logging

import torch
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.rotations import quat_mul, quat_to_matrix, rotate
from unilab.base.schema import Names, NonNegative, Range
from unilab.base.tensors import Chosen, uniform
from unilab.managers.env import Env
from unilab.managers.term import Term
from unilab.scene.entity import Entity

_log = logging.getLogger("unilab")
_DRAWS = 64


class Scatter(Term):
    """Move `entities` to random places in `x` and `y`, `gap` apart and from those in `clear_of`.

    Each keeps the height and rotation that earlier events gave it. Seen from above, it takes up the
    circle around its site `bounds`. One that finds no room in 64 draws goes beside the others.
    """

    def __init__(
        self,
        env: Env,
        entities: Names,
        x: Range,
        y: Range,
        clear_of: Names = (),
        gap: NonNegative = 0.0,
    ) -> None:
        names = (*clear_of, *entities)
        if not entities or len(set(names)) < len(names):
            raise ConfigError("name at least one entity, and each once in `entities` or `clear_of`")
        self._bodies = [env.scene[name] for name in names]
        for body in self._bodies:
            if body.name in entities:
                body.mount()
            if ("bounds", body.layout.root_body) not in [
                (s.name, s.body) for s in body.layout.sites
            ]:
                raise ConfigError(
                    f"the size of {body.name} is not known; give its root a site `bounds` with a "
                    f"size, under env.scene.entities.{body.name}.sites"
                )
        self._staying, self._ranges, self._gap = len(clear_of), (x, y), gap
        self._has_warned = False

    def __call__(self, env: Env, mask: Tensor) -> None:
        chosen, taken = env.chosen(mask), list[tuple[Tensor, Tensor]]()
        for index, body in enumerate(self._bodies):
            pose = body.mount().staged if body.is_movable else (body.root_pos_w, body.root_quat_w)
            pos, quat = map(chosen.take, pose)
            centre, radius = _footprint(body, quat, chosen)
            if index < self._staying:
                taken.append((pos[:, :2] + centre, radius))
                continue
            place = self._find_room(env, radius, taken)
            taken.append((place, radius))
            pos = torch.cat([place - centre, pos[:, 2:]], dim=1)
            body.write_root_pose(mask, chosen.spread(pos), chosen.spread(quat.clone()))

    def _find_room(self, env: Env, radius: Tensor, taken: list[tuple[Tensor, Tensor]]) -> Tensor:
        if not taken:
            return uniform(env.rng, len(radius), self._ranges)
        centres, radii = (torch.stack(each, dim=1) for each in zip(*taken, strict=True))
        needed = radii + (radius + self._gap)[:, None]
        draws = uniform(env.rng, len(radius) * _DRAWS, self._ranges).view(-1, _DRAWS, 2)
        apart = (draws[:, :, None] - centres[:, None]).norm(dim=3)
        has_room, first = (apart >= needed[:, None]).all(2).max(1)
        place = draws.gather(1, first[:, None, None].expand(-1, 1, 2))[:, 0]
        place[:, 0] = place[:, 0].where(has_room, (centres[..., 0] + needed).amax(1))
        if not self._has_warned and has_room.is_cpu and not has_room.all():
            self._has_warned = True
            _log.warning("scatter found no room for an object, and put it outside; widen x or y")
        return place


def _footprint(body: Entity, quat: Tensor, chosen: Chosen) -> tuple[Tensor, Tensor]:
    """Its circle's centre from its root, and its radius."""
    _, pos, own = body.site_frame("bounds")
    axes = quat_to_matrix(quat_mul(quat, chosen.take(own)))
    x, y, z = (axes[:, :2] * chosen.take(body.site_size("bounds"))[:, None]).unbind(2)
    corners = torch.stack([x + y + z, x + y - z, x - y + z, x - y - z])
    return rotate(quat_to_matrix(quat), chosen.take(pos))[:, :2], corners.norm(dim=2).amax(0)
