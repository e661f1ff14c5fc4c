"""What a caller sets of a picture or of the viewer's page, as plain data."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Camera:
    """Looks at `target`, which moves over the ground with the root of the entity `follow`."""

    target: Point = (0.0, 0.0, 0.3)
    follow: str | None = None
    distance: float = 2.0
    azimuth_deg: float = 120.0
    elevation_deg: float = -20.0


@dataclass(frozen=True)
class Marker:
    """A ball at `pos`, or an arrow from there to `tip`. It is drawn, and never simulated."""

    pos: Point
    radius: float
    rgba: tuple[float, float, float, float]
    tip: Point | None = None


@dataclass(frozen=True, eq=False)
class Picture:
    """What a sensor sees, as rows of brightness from 0 to 1."""

    label: str
    pixels: NDArray[np.floating]


@dataclass
class Slider:
    label: str
    low: float
    high: float
    value: float = 0.0


@dataclass
class Controls:
    """The page's panel. Both the user and the caller may change any of it.

    The user sets `reset`, and the caller clears it. Moving a slider sets `steering`.
    """

    sliders: list[Slider] = field(default_factory=list)
    steering: bool = False
    paused: bool = False
    reset: bool = False
    status: str = ""
    pictures: list[list[Picture]] = field(default_factory=list)
    """Each env's. The panel shows those of the env in view."""
