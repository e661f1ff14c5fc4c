"""Closed convex polyhedra with few vertices, and the rigid items that are made of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Solid:
    """A closed mesh in metres whose triangles wind anticlockwise seen from outside."""

    vertices: Array
    faces: NDArray[np.int64]

    def volume_and_centroid(self) -> tuple[float, Array]:
        """Summed over the signed tetrahedra between the origin and each face."""
        corners = self.vertices[self.faces]
        volumes = np.linalg.det(corners) / 6
        volume = float(volumes.sum())
        return volume, volumes @ corners.sum(axis=1) / (4 * volume)

    def moved(self, offset: Array | Sequence[float]) -> "Solid":
        return Solid(self.vertices + np.asarray(offset), self.faces)


@dataclass(frozen=True)
class Part:
    name: str
    solid: Solid
    density: float
    rgb: tuple[float, float, float]


@dataclass(frozen=True)
class Box:
    centre: Sequence[float]
    half_extents: Sequence[float]


@dataclass(frozen=True)
class Item:
    """One rigid body."""

    family: str
    parts: Sequence[Part]
    friction: float
    grasp: Box


def polygon(sides: int, width: float, height: float) -> Array:
    """A regular polygon, flat side down, stretched to span exactly `width` by `height`."""
    angles = 2 * np.pi * (np.arange(sides) + 0.5) / sides - np.pi / 2
    points = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    low, high = points.min(axis=0), points.max(axis=0)
    return np.asarray((points - (low + high) / 2) / (high - low) * (width, height))


def loft(section: Array, rings: Sequence[tuple[float, float]], axis: int) -> Solid:
    """Sweep an anticlockwise convex `section` along `axis` through (position, scale) rings.

    The section lies in the next two axes in cyclic order. The result is convex when positions
    rise and the scale is a concave function of them.
    """
    sides = len(section)
    vertices = np.concatenate(
        [np.column_stack([np.full(sides, at), section * scale]) for at, scale in rings]
    )
    faces = []
    for start in range(0, len(vertices) - sides, sides):
        for side in range(sides):
            a, b = start + side, start + (side + 1) % sides
            faces += [(a, b, b + sides), (a, b + sides, a + sides)]
    top = len(vertices) - sides
    for corner in range(1, sides - 1):
        faces += [(0, corner + 1, corner), (top, top + corner, top + corner + 1)]
    return Solid(np.roll(vertices, axis, axis=1), np.array(faces, dtype=np.int64))
