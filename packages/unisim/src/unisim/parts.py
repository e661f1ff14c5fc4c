"""What a plan can state without a model file: objects of simple shapes, and sites."""

from dataclasses import dataclass
from typing import Literal

from unisim.errors import PlanError

Vec3 = tuple[float, float, float]
Quat = tuple[float, float, float, float]
Shape = Literal["box", "bin", "sphere", "cylinder", "capsule"]

_SIZES = {
    "box": ("length", "width", "height"),
    "bin": ("length", "width", "height"),
    "sphere": ("diameter",),
    "cylinder": ("diameter", "length"),
    "capsule": ("diameter", "length"),
}


@dataclass(frozen=True)
class JointPlan:
    """It has its part's name. `axis` and `anchor` are in that part's frame."""

    kind: Literal["hinge", "slide"]
    axis: Vec3
    anchor: Vec3 = (0.0, 0.0, 0.0)
    range: tuple[float, float] | None = None
    damping: float = 0.0
    friction: float = 0.0

    def __post_init__(self) -> None:
        if not any(self.axis):
            raise PlanError("a joint's axis must be a direction, such as [1, 0, 0]")
        if self.range is not None and not self.range[0] <= 0 <= self.range[1] > self.range[0]:
            raise PlanError(
                "a joint is at 0 where its part is drawn; give a range that reaches from or "
                "across 0, such as [0, 0.2]"
            )


@dataclass(frozen=True)
class PartPlan:
    """A body of one shape, whose frame is at its centre. `size` is in whole lengths, not halves.

    A cylinder and a capsule lie along z. A `bin` is a box of that inner size, open at the top, with
    `wall` added outside. `pos` and `quat` are in the frame of `parent`, by default the first part.
    """

    name: str
    shape: Shape
    size: tuple[float, ...]
    pos: Vec3 = (0.0, 0.0, 0.0)
    quat: Quat = (1.0, 0.0, 0.0, 0.0)
    parent: str | None = None
    joint: JointPlan | None = None
    mass: float | None = None
    friction: float = 1.0
    wall: float = 0.005
    rgba: tuple[float, float, float, float] = (0.8, 0.55, 0.25, 1.0)

    def __post_init__(self) -> None:
        meanings = _SIZES[self.shape]
        if len(self.size) != len(meanings) or min(self.size) <= 0:
            raise PlanError(f"the size of a {self.shape} is [{', '.join(meanings)}], above zero")
        if self.shape == "capsule" and self.size[1] <= self.size[0]:
            raise PlanError("a capsule's length includes its ends; make it more than its diameter")


@dataclass(frozen=True)
class SitePlan:
    """A frame on `body`, by default the root. With a `size`, in whole lengths, it is a region."""

    name: str
    body: str | None = None
    pos: Vec3 = (0.0, 0.0, 0.0)
    quat: Quat = (1.0, 0.0, 0.0, 0.0)
    size: Vec3 = (0.01, 0.01, 0.01)
