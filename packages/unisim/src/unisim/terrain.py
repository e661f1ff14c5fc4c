"""Terrain as plain data: a map of square tiles, which stand on the plane z = 0 about its origin.

A strip of tiles runs along x, from its easiest level to its hardest, and strips lie side by side
along y. No tile dips below the plane. A tile's heights follow from the plan alone, so every backend
builds the same ground, and a task can look it up without asking one.
"""

from dataclasses import dataclass
from math import degrees, pi, tan
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from unisim.errors import PlanError

MAX_BOXES = 5_000
MAX_CELLS = 1_000_000
MAX_MAP_M = 1_000.0

Kind = Literal["stairs", "slopes", "rough", "blocks", "gaps", "stones"]

LANDING_M = 2.0
"""Across the middle of a tile of gaps or stones runs solid ground this long, to start from."""

_BLOCK_SHARE = 0.4
_CELLS_M = {"gaps": 0.01, "stones": 0.05}  # to which their lengths are rounded
_NOTHING_M = 1e-4  # Lower ground is left out, since it would only double the plane's contacts.


@dataclass(frozen=True)
class StripPlan:
    """One kind of ground. `difficulty` is that of its first level and of its last.

    | `kind` | Shape                                        | `difficulty` | `width`          |
    | stairs | Flights of `steps`, up and down along x      | A riser      | A tread          |
    | slopes | Ramps up and down along x, stretched to fit  | Their angle  | A ramp's run     |
    | rough  | Triangles between points of random height    | The highest  | Between points   |
    | blocks | Squares at random places, of random height   | The highest  | A square's side  |
    | gaps   | A deck `depth` high, with trenches along y   | A gap        | The least between |
    | stones | Squares `depth` high, in shifted rows        | A gap        | A square's side  |
    """

    kind: Kind
    difficulty: tuple[float, float]
    width: float
    steps: int = 6
    depth: float = 0.4

    @property
    def has_landing(self) -> bool:
        return self.kind in _CELLS_M


@dataclass(frozen=True, eq=False)
class Tile:
    """A grid of cells of size `cell`, from `corner` on. What is left of the tile is flat.

    `heights` has a row for each x. They are the cells' own if `is_stepped`, else the corners'.
    `slabs` are what is solid among gaps: each one's first cell along x and y, and its counts.
    """

    kind: Kind
    corner: tuple[float, float]
    cell: tuple[float, float]
    heights: NDArray[np.float64]
    slabs: tuple[tuple[int, int, int, int], ...] = ()

    @property
    def is_stepped(self) -> bool:
        return self.kind not in ("slopes", "rough")

    @property
    def boxes(self) -> int:
        """How many it is built of. Rough ground is one height field."""
        if self.slabs:
            return len(self.slabs)
        if self.kind == "blocks":
            return int(np.count_nonzero(self.heights))
        rises = int(np.count_nonzero(np.diff(self.heights[:, 0]) > 0))
        return {"stairs": rises, "slopes": 2 * rises}.get(self.kind, 1)

    def facets(self) -> NDArray[np.float64]:
        """(cells along x, along y, 2, 3): the height is `facet @ (1, u, v)`, where u and v run from
        0 to 1 across a cell. The first facet holds where u >= v, and the second elsewhere."""
        h = self.heights
        if self.is_stepped:
            return np.stack([h, h], axis=-1)[..., None] * (1.0, 0.0, 0.0)
        near, along_x, along_y, far = h[:-1, :-1], h[1:, :-1], h[:-1, 1:], h[1:, 1:]
        halves = (near, along_x - near, far - along_x), (near, far - along_y, along_y - near)
        return np.moveaxis(np.array(halves), (0, 1), (2, 3))


@dataclass(frozen=True)
class TerrainPlan:
    """`levels` tiles of each of `strips`. With a single level, that is the hardest."""

    strips: tuple[StripPlan, ...]
    levels: int = 1
    tile_size: float = 8.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.strips or self.levels < 1:
            raise PlanError(f"a terrain needs a level, and one of {', '.join(get_args(Kind))}")
        if not (length := self.tile_size * max(self.levels, len(self.strips))) <= MAX_MAP_M:
            raise PlanError(
                f"the terrain is {length:,g} m across, and the most is {MAX_MAP_M:,g}; "
                "lower levels or tile_size"
            )
        cells = 0.0
        for strip in self.strips:
            _check(strip, self.tile_size)
            across = self.tile_size / _CELLS_M.get(strip.kind, strip.width)
            cells += self.levels * across ** (1 + (strip.kind in ("rough", "blocks", "stones")))
        _require_at_most(cells, MAX_CELLS, "cells")
        _require_at_most(self.levels * len(self.strips), MAX_BOXES, "tiles")
        _require_at_most(sum(tile.boxes for tile in self.tiles()), MAX_BOXES, "boxes")

    @property
    def corner(self) -> tuple[float, float]:
        """The least x and y of the map."""
        return -self.tile_size * self.levels / 2, -self.tile_size * len(self.strips) / 2

    def tiles(self) -> list[Tile]:
        """Level by level, and within a level strip by strip."""
        return [self._tile(i, j) for i in range(self.levels) for j in range(len(self.strips))]

    def _tile(self, level: int, column: int) -> Tile:
        strip, size = self.strips[column], self.tile_size
        hard = float(np.linspace(*strip.difficulty[::-1], self.levels)[::-1][level])
        hard *= hard >= _NOTHING_M
        rng = np.random.default_rng([self.seed, level, *strip.kind.encode()])
        corner = (self.corner[0] + level * size, self.corner[1] + column * size)
        if strip.has_landing:
            return _broken_deck(strip, hard, corner, size, rng)
        count, cell = int(size / strip.width + 1e-9), (strip.width, strip.width)
        if strip.kind == "stairs":
            treads = np.arange(count)
            flights = strip.steps - abs(treads % (2 * strip.steps) - strip.steps)
            heights = hard * np.minimum(flights, treads[::-1])[:, None]
            cell = (strip.width, size)
        elif strip.kind == "slopes":
            count = 2 * round(size / strip.width / 2)
            cell = (size / count, size)
            heights = tan(hard) * cell[0] * (np.arange(count + 1)[:, None] % 2) * np.ones(2)
        elif strip.kind == "rough":
            heights = np.pad(rng.uniform(0, hard, (count - 1, count - 1)), 1)
        else:
            heights = rng.uniform(hard / 3, hard, (count, count))
            heights *= rng.random((count, count)) < _BLOCK_SHARE
        return Tile(strip.kind, corner, cell, heights)


def _broken_deck(
    strip: StripPlan, gap: float, corner: tuple[float, float], size: float, rng: np.random.Generator
) -> Tile:
    """Rows run along y, and are laid from the landing outward. A row of stones has gaps too."""
    unit, has_stones = _CELLS_M[strip.kind], strip.kind == "stones"
    count = int(size / unit + 1e-9)
    apart, width, landing = (round(length / unit) for length in (gap, strip.width, LANDING_M))
    across, first = count if has_stones else 1, (count - landing) // 2
    slabs = [(first, 0, landing, across)]
    for start, is_forward in ((first + landing, True), (count - first, False)):
        while (start := start + apart) < count:
            length = min(width if has_stones else round(width * rng.uniform(1, 1.5)), count - start)
            x = start if is_forward else count - start - length
            if has_stones:
                lows = range(-int(rng.integers(width)), count, width + apart)
                slabs += [(x, max(y, 0), length, min(y + width, count) - max(y, 0)) for y in lows]
            else:
                slabs.append((x, 0, length, 1))
            start += length
    heights = np.zeros((count, across))
    for x, y, along_x, along_y in slabs:
        heights[x : x + along_x, y : y + along_y] = strip.depth
    return Tile(strip.kind, corner, (unit, unit if has_stones else size), heights, tuple(slabs))


def _check(strip: StripPlan, tile_size: float) -> None:
    if not 0 < 3 * strip.width <= tile_size + 1e-9:
        raise PlanError(
            f"the terrain's {strip.kind} have a width of {strip.width:g} m, but it must be above 0 "
            f"and at most a third of the tile_size, {tile_size:g} m"
        )
    if not all(0 <= value < np.inf for value in strip.difficulty) or strip.steps < 1:
        raise PlanError(f"the terrain's {strip.kind} need a difficulty from 0 up, and a step")
    if strip.has_landing and not (strip.depth > 0 and strip.width >= _CELLS_M[strip.kind]):
        raise PlanError(
            f"the terrain's {strip.kind} need a depth above 0, and a width of at least "
            f"{_CELLS_M[strip.kind]:g} m"
        )
    if strip.has_landing and tile_size <= (least := LANDING_M + 2 * max(strip.difficulty)):
        raise PlanError(f"the terrain's {strip.kind} need a tile_size above {least:g} m")
    if strip.kind == "slopes" and (steepest := max(strip.difficulty)) > pi / 4:
        raise PlanError(f"a slope of {degrees(steepest):g}° is too steep; the most is 45°")


def _require_at_most(count: float, limit: int, what: str) -> None:
    if count > limit:
        raise PlanError(
            f"the terrain has {count:,.0f} {what}, and the most is {limit:,}; "
            "lower levels or tile_size, raise a width, or leave a kind out"
        )
