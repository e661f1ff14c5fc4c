"""Keeps light links from drowning in float32's rounding, or refuses them.

The core takes the inertias of a tree about one origin. A joint's own inertia is then the difference
of numbers as large as its mass times its squared distance from there. The ratio is its leverage.
"""

from typing import NamedTuple

import mujoco
import numpy as np

from mjbatch.variants.fields import Array
from mjbatch.vector.models import Models, refuse, word

MOST_LEVERAGE = 1e5  # At this, rounding is about 1 % of a hinge's inertia.
HARMLESS_LEVERAGE = 300.0
ENDLESS_SLIDE_M = 10.0  # How far a slide without limits is taken to travel.


class _Pivot(NamedTuple):
    """A joint that turns. Each number is the largest that any simulation has."""

    dof: int
    """Its first that turns."""
    path: dict[int, float]
    """Each pivot from its tree's first down to itself: how far it can be from the one before."""
    offset: float
    """From its anchor to its body's centre of mass."""
    mass: float
    mass_by_inertia: float

    def distance(self, origin: "_Pivot") -> float:
        either = self.path | origin.path
        return self.offset + sum(either[dof] for dof in self.path.keys() ^ origin.path.keys())

    def leverage(self, origin: "_Pivot") -> float:
        return self.mass_by_inertia * self.distance(origin) ** 2


def choose_origins(models: Models) -> dict[int, int]:
    """By a tree's first dof that turns, that of the joint to take for its origin instead.

    Raises `UnsupportedError` for a joint with too much leverage about the first.
    """
    origins: dict[int, int] = {}
    for tree in _pivots(models):
        root = tree[0]
        if too_light := [pivot for pivot in tree if pivot.leverage(root) > MOST_LEVERAGE]:
            worst = max(too_light, key=lambda pivot: pivot.leverage(root))
            enough = max(p.mass * p.distance(root) ** 2 for p in too_light) / MOST_LEVERAGE
            refuse(
                f"{models.name('dof', worst.dof)}, whose inertia is too small for "
                f"float32 so far from its root (give it an armature of {10 * enough:.0e})"
            )
        worst = max(tree, key=lambda pivot: pivot.leverage(root))
        if worst.leverage(root) > HARMLESS_LEVERAGE:
            nearer = (pivot for pivot in tree if pivot.dof in worst.path)
            best = min(nearer, key=lambda origin: sum(p.leverage(origin) for p in tree))
            origins |= {root.dof: best.dof} if best is not root else {}
    return origins


def _pivots(models: Models) -> list[list[_Pivot]]:
    """Grouped by the first above them, which leads its group."""
    model = models.model
    places, turns, centres = map(models.values, ("body_pos", "body_quat", "body_ipos"))
    masses, weights = models.values("body_subtreemass"), models.values("dof_invweight0")
    trees: dict[int, list[_Pivot]] = {}
    # By body: the path of the last pivot, its anchor in the body's frame, and the slides since.
    last: list[tuple[dict[int, float], Array, float]] = [({}, np.zeros((1, 3)), 0.0)]
    for body in range(1, model.nbody):
        path, anchor, travel = last[model.body_parentid[body]]
        anchor = _turned_back(turns[:, body], anchor - places[:, body])
        for joint in np.flatnonzero(model.jnt_bodyid == body).tolist():
            kind, own = (
                word(mujoco.mjtJoint, model.jnt_type[joint]),
                models.values("jnt_pos")[:, joint],
            )
            if kind == "slide":
                travel += _travel(models, joint)
                continue
            dof = int(model.jnt_dofadr[joint]) + 3 * (kind == "free")
            path = path | {dof: _longest(own - anchor) + travel}
            anchor, travel = own, 0.0
            ratio = (masses[:, body] * weights[:, dof]).max()
            pivot = _Pivot(
                dof, path, _longest(centres[:, body] - own), masses[:, body].max(), ratio
            )
            trees.setdefault(min(path), []).append(pivot)
        last.append((path, anchor, travel))
    return list(trees.values())


def _travel(models: Models, joint: int) -> float:
    start = models.values("qpos0")[:, models.model.jnt_qposadr[joint], None]
    farthest = np.abs(models.values("jnt_range")[:, joint] - start).max(axis=1)
    return float(np.where(models.values("jnt_limited")[:, joint], farthest, ENDLESS_SLIDE_M).max())


def _longest(vectors: Array) -> float:
    return float(np.linalg.norm(vectors, axis=-1).max())


def _turned_back(quats: Array, vectors: Array) -> Array:
    twice = 2 * np.cross(vectors, quats[:, 1:])
    return np.asarray(vectors + quats[:, :1] * twice + np.cross(twice, quats[:, 1:]))
