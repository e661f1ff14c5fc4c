"""The config of an entity's simple shapes and added sites. A `#:` comment is a key's meaning."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from unilab.base.schema import Cfg, NonNegative, Positive, Range, Share, Vec3
from unisim import JointPlan, PartPlan, PlanError, SitePlan


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, int | float) else value


def _turning(quat: tuple[float, ...]) -> tuple[float, ...]:
    if not any(quat):
        raise ValueError("a quaternion cannot be zero; unturned is [1, 0, 0, 0]")
    return quat


_Quat = Annotated[tuple[float, float, float, float], AfterValidator(_turning)]
_Length = Annotated[float, Field(ge=1e-4, le=1000)]


class JointCfg(Cfg):
    kind: Literal["hinge", "slide"]  #: The joint has its part's name, and is at 0 as drawn
    axis: Vec3  #: In the part's frame
    anchor: Vec3 = (0.0, 0.0, 0.0)  #: A point on a hinge's axis, in the part's frame
    range: Range | None = None  #: In radians or metres
    damping: NonNegative = 0.0  #: Force or torque for each unit of speed
    friction: NonNegative = 0.0  #: The force or torque that it takes to move it


class PartCfg(Cfg):
    #: A `bin` is a box that is open at the top. A cylinder and a capsule lie along z
    shape: Literal["box", "bin", "sphere", "cylinder", "capsule"]
    #: Whole lengths, m: a box's three, or one for a cube; a bin's three inside; a sphere's
    #: diameter; the others' diameter and length
    size: Annotated[tuple[_Length, ...], BeforeValidator(_listed)]
    pos: Vec3 = (0.0, 0.0, 0.0)  #: Of its centre, in its parent's frame
    quat: _Quat = (1.0, 0.0, 0.0, 0.0)  #: In its parent's frame
    parent: str | None = None  #: An earlier part; by default the first
    joint: JointCfg | None = None  #: Without one, it is fixed to its parent
    mass: Positive | None = None  #: In kg; by default from 600 kg/m³
    friction: NonNegative = 1.0  #: Sliding friction. The larger of two counts, unless it is `hard`
    wall: _Length = 0.005  #: The thickness of a bin's floor and walls, m
    rgba: tuple[Share, Share, Share, Share] = (0.8, 0.55, 0.25, 1.0)  #: Its colour

    def plan(self, name: str) -> PartPlan:
        is_cubic = self.shape in ("box", "bin") and len(self.size) == 1
        changes: dict[str, Any] = {
            "size": self.size * (3 if is_cubic else 1),
            "joint": self.joint and JointPlan(**dict(self.joint)),
        }
        return PartPlan(name, **dict(self) | changes)

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        try:
            self.plan("")
        except PlanError as error:
            raise ValueError(str(error)) from None
        return self


class SiteCfg(Cfg):
    body: str | None = None  #: A body or a part; by default the root
    pos: Vec3 = (0.0, 0.0, 0.0)  #: In that body's frame
    quat: _Quat = (1.0, 0.0, 0.0, 0.0)  #: In that body's frame
    size: tuple[_Length, _Length, _Length] = (0.01, 0.01, 0.01)  #: Whole lengths, as a region, m

    def plan(self, name: str) -> SitePlan:
        return SitePlan(name, **dict(self))
