"""Irregular prisms for turning in the hand: upright about z, centre of mass at the origin.

Each is 7 to 10 cm across its widest corners, 4 to 7 cm tall, and weighs 50 to 150 g. Having
no handle, it is held anywhere: its grasp box encloses it.
"""

import colorsys

import numpy as np
from numpy.random import Generator

from unilab.tasks.generators.solids import Box, Item, Part, loft

_FAMILIES = (("square", 4), ("pentagon", 5), ("hexagon", 6), ("heptagon", 7), ("octagon", 8))


def make_object(index: int, rng: Generator) -> Item:
    """A prism of the family whose turn it is. Its corners lie on an ellipse, so it is convex."""
    family, sides = _FAMILIES[index % len(_FAMILIES)]
    angles = 2 * np.pi * (np.arange(sides) + 0.5 + rng.uniform(-0.15, 0.15, sides)) / sides
    section = np.stack([np.cos(angles), rng.uniform(0.85, 1.0) * np.sin(angles)], axis=1)
    across = np.linalg.norm(section[:, None] - section, axis=2).max()
    section *= rng.uniform(0.07, 0.10) / across
    half_height = rng.uniform(0.02, 0.035)
    solid = loft(section, [(-half_height, 1.0), (half_height, 1.0)], axis=2)
    volume, centroid = solid.volume_and_centroid()
    density = rng.uniform(0.05, 0.15) / volume
    rgb = colorsys.hsv_to_rgb(rng.uniform(), rng.uniform(0.5, 0.75), rng.uniform(0.8, 0.95))
    prism = Part("prism", solid.moved(-centroid), density, rgb)
    low, high = prism.solid.vertices.min(axis=0), prism.solid.vertices.max(axis=0)
    grasp = Box(tuple((high + low) / 2), tuple((high - low) / 2))
    return Item(family, [prism], rng.uniform(0.7, 1.2), grasp)
