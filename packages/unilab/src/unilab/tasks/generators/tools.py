"""Hand tools in six families: a handle along x and, except for erasers, a head at its +x end.

Handles are 8 to 22 cm long and 1.4 to 3.6 cm thick, and centred on the origin. Heads are at most
12 cm across and five times as dense as their handle.
"""

import colorsys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from unilab.tasks.generators.solids import Array, Box, Item, Part, Solid, loft, polygon

HEAD_DENSITY_RATIO = 5.0
FINGER_CLEARANCE = 0.02  # from the grasp point to the head, in metres
STEEL = (0.62, 0.65, 0.69)


def _hammer_head(rng: Generator, handle: Array) -> Solid:
    """A bar across the handle: a striking face at one end, a tapered peen at the other."""
    half = rng.uniform(0.035, 0.06)
    depth = rng.uniform(0.024, 0.036)
    section = polygon(int(rng.choice([4, 6])), handle[2] * rng.uniform(1.05, 1.25), depth)
    rings = [(-half, 1.0), (half * rng.uniform(0.2, 0.6), 1.0), (half, rng.uniform(0.25, 0.7))]
    return loft(section, rings, axis=1).moved((depth / 2, 0, 0))


def _screwdriver_head(rng: Generator, handle: Array) -> Solid:
    """A thin shaft with a tip."""
    length, thickness = rng.uniform(0.07, 0.12), rng.uniform(0.007, 0.011)
    rings = [(0.0, 1.0), (length - rng.uniform(0.01, 0.02), 1.0), (length, 0.35)]
    return loft(polygon(4, thickness, thickness), rings, axis=0)


def _marker_head(rng: Generator, handle: Array) -> Solid:
    """A conical nib."""
    section = polygon(6, handle[1], handle[2]) * rng.uniform(0.6, 0.8)
    return loft(section, [(0.0, 1.0), (rng.uniform(0.015, 0.03), 0.25)], axis=0)


def _spatula_head(rng: Generator, handle: Array) -> Solid:
    """A flat blade that widens from the handle's neck."""
    length, half = rng.uniform(0.06, 0.11), rng.uniform(0.025, 0.042)
    neck, shoulder = handle[1] / 2, length * rng.uniform(0.15, 0.4)
    side = np.array([(0, -neck), (shoulder, -half * rng.uniform(0.85, 1.0)), (length, -half)])
    outline = np.concatenate([side, side[::-1] * (1, -1)])
    half_thickness = rng.uniform(0.0025, 0.004)
    return loft(outline, [(-half_thickness, 1.0), (half_thickness, 1.0)], axis=2)


def _brush_head(rng: Generator, handle: Array) -> Solid:
    """A block of bristles that flares out to one side of the handle's line."""
    length, reach = rng.uniform(0.05, 0.09), rng.uniform(0.03, 0.045)
    section = polygon(4, handle[2] * rng.uniform(1.0, 1.2), length)
    back = -handle[1] / 2
    rings = [(back, 1.0), (back + reach, rng.uniform(1.1, 1.3))]
    return loft(section, rings, axis=1).moved((length / 2, 0, 0))


@dataclass(frozen=True)
class _Family:
    """Ranges for the handle, in metres, and the head that goes with it."""

    name: str
    length: tuple[float, float]
    width: tuple[float, float]
    height: tuple[float, float]
    sides: tuple[int, ...]
    head: Callable[[Generator, Array], Solid] | None
    head_rgb: tuple[float, float, float] = STEEL


_FAMILIES = (
    _Family("hammer", (0.15, 0.22), (0.02, 0.03), (0.018, 0.026), (4, 6, 8), _hammer_head),
    _Family("screwdriver", (0.08, 0.12), (0.024, 0.036), (0.024, 0.034), (6, 8), _screwdriver_head),
    _Family("marker", (0.09, 0.15), (0.015, 0.024), (0.015, 0.022), (6, 8), _marker_head,
            (0.16, 0.17, 0.2)),
    _Family("spatula", (0.12, 0.22), (0.016, 0.026), (0.014, 0.02), (4, 6), _spatula_head),
    _Family("eraser", (0.08, 0.14), (0.028, 0.036), (0.018, 0.032), (4,), None),
    _Family("brush", (0.1, 0.2), (0.016, 0.03), (0.016, 0.026), (4, 6, 8), _brush_head,
            (0.87, 0.76, 0.52)),
)  # fmt: skip


def make_tool(index: int, rng: Generator) -> Item:
    """A tool of the family whose turn it is, with its grasp box on the handle."""
    family = _FAMILIES[index % len(_FAMILIES)]
    size = np.array([rng.uniform(*span) for span in (family.length, family.width, family.height)])
    half = size[0] / 2
    section = polygon(int(rng.choice(family.sides)), size[1], size[2])
    if family.head is None:
        bevel = rng.uniform(0.008, 0.025)
        rings = [(-half, 1.0), (half - bevel, 1.0), (half, rng.uniform(0.5, 0.8))]
    else:
        rings = [(-half, 1.0), (half, rng.uniform(0.85, 1.0))]
    density = rng.uniform(350, 650)
    rgb = colorsys.hsv_to_rgb(rng.uniform(), rng.uniform(0.55, 0.8), rng.uniform(0.75, 0.95))
    parts = [Part("handle", loft(section, rings, axis=0), density, rgb)]
    last_clear = half
    if family.head is not None:
        head = family.head(rng, size).moved((half, 0, 0))
        parts.append(Part("head", head, HEAD_DENSITY_RATIO * density, family.head_rgb))
        last_clear = head.vertices[:, 0].min() - FINGER_CLEARANCE
    grasp = Box((min(_centre_of_mass(parts)[0], last_clear), 0.0, 0.0), tuple(size / 2))
    return Item(family.name, parts, rng.uniform(0.6, 1.2), grasp)


def _centre_of_mass(parts: list[Part]) -> Array:
    volumes, centroids = zip(*(part.solid.volume_and_centroid() for part in parts), strict=True)
    masses = np.array(volumes) * [part.density for part in parts]
    return np.asarray(np.average(centroids, axis=0, weights=masses))
