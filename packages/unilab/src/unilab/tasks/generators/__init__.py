"""Seeded sets of mesh tools and objects, written as MJCF and OBJ files.

Item `i` depends only on the kind, the seed and `i`: a longer set extends a shorter one, and another
seed gives unseen items. Each item is one free body made of closed convex meshes, and is named
`<family>_<i>`, with the families in turn.
"""

import zlib
from pathlib import Path

import numpy as np

from unilab.tasks.generators.files import write_item
from unilab.tasks.generators.objects import make_object
from unilab.tasks.generators.tools import make_tool

__all__ = ["KINDS", "VERSION", "generate"]

VERSION = 2
"""Raised whenever the same arguments give other files, so that caches of them expire."""

_MAKERS = {"tools": make_tool, "objects": make_object}
KINDS = tuple(_MAKERS)


def generate(kind: str, count: int, seed: int, folder: Path) -> list[Path]:
    """Write `count` items into `folder`, made if missing, and return their MJCF files in order."""
    if kind not in _MAKERS:
        raise ValueError(f"cannot generate {kind!r}; the kinds are {', '.join(KINDS)}")
    if count < 1:
        raise ValueError(f"cannot generate {count} {kind}; set count to 1 or more")
    if seed < 0:
        raise ValueError(f"cannot generate {kind} from seed {seed}; set seed to 0 or more")
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for index in range(count):
        rng = np.random.default_rng([zlib.crc32(kind.encode()), index, seed])
        item = _MAKERS[kind](index, rng)
        paths.append(write_item(item, f"{item.family}_{index:04d}", folder))
    return paths
