"""The `env` section of a task. docs/tasks.md explains every key.

A table of terms maps a name of the user's choice to a term. An entry set to None is switched off.
"""

from math import radians
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, model_validator

from unilab.base.schema import Cfg, Count, Delay, Names, NonNegative, Positive, Range, Seed, Vec3
from unilab.base.variants import FixedModelVariantsCfg
from unisim import PlanError, StripPlan, TerrainPlan

MAX_ENVS = 262_144

T = TypeVar("T")


class PhysicsCfg(Cfg):
    timestep_s: Positive | None = None
    integrator: Literal["euler", "implicitfast", "implicit", "rk4"] | None = None
    cone: Literal["pyramidal", "elliptic"] | None = None
    impratio: Positive | None = None
    iterations: Annotated[Count, Field(le=10_000)] | None = None
    ls_iterations: Annotated[Count, Field(le=10_000)] | None = None
    noslip_iterations: Annotated[int, Field(ge=0, le=10_000)] | None = None
    tolerance: NonNegative | None = None
    gravity: Vec3 | None = None


class ActuatorCfg(Cfg):
    joints: Names
    kind: Literal["position", "velocity", "torque"] = "position"
    stiffness: Positive | None = None
    damping: NonNegative | None = None
    effort_limit: Positive | None = None
    armature: NonNegative | None = None
    no_load_speed: Positive | None = None
    stall_effort: Positive | None = None


class EntityCfg(Cfg):
    source: Path | None = None
    pos: Vec3 | None = None
    quat: tuple[float, float, float, float] | None = None
    joint_pos: dict[str, float] = {}
    actuators: dict[str, ActuatorCfg | None] = {}
    fit_primitives: bool = False
    base: Literal["floating", "fixed"] | None = None
    self_collision: bool = True


_Height = Annotated[float, Field(ge=0, le=2)]
_Angle = Annotated[float, Field(ge=0, le=45)]


class _StripCfg(Cfg):
    share: Annotated[float, Field(ge=1e-3, le=1e3)] = 1.0


class StairsCfg(_StripCfg):
    height: tuple[_Height, _Height] = (0.02, 0.12)
    width: Positive = 0.3
    steps: Annotated[Count, Field(le=1000)] = 6

    def plan(self) -> StripPlan:
        return StripPlan("stairs", self.height, self.width, self.steps)


class SlopesCfg(_StripCfg):
    angle_deg: tuple[_Angle, _Angle] = (3.0, 20.0)
    width: Positive = 2.0

    def plan(self) -> StripPlan:
        easy, hard = map(radians, self.angle_deg)
        return StripPlan("slopes", (easy, hard), self.width)


class RoughCfg(_StripCfg):
    height: tuple[_Height, _Height] = (0.02, 0.1)
    width: Positive = 0.25

    def plan(self) -> StripPlan:
        return StripPlan("rough", self.height, self.width)


class BlocksCfg(_StripCfg):
    height: tuple[_Height, _Height] = (0.02, 0.12)
    width: Positive = 0.6

    def plan(self) -> StripPlan:
        return StripPlan("blocks", self.height, self.width)


class TerrainCfg(Cfg):
    levels: Count = 6
    tile_size: Positive = 8.0
    seed: Seed = 0
    stairs: StairsCfg | None = None
    slopes: SlopesCfg | None = None
    rough: RoughCfg | None = None
    blocks: BlocksCfg | None = None

    @property
    def strips(self) -> list[StairsCfg | SlopesCfg | RoughCfg | BlocksCfg]:
        return [strip for strip in (self.stairs, self.slopes, self.rough, self.blocks) if strip]

    def plan(self) -> TerrainPlan:
        strips = tuple(strip.plan() for strip in self.strips)
        return TerrainPlan(strips, self.levels, self.tile_size, self.seed)

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        try:
            self.plan()
        except PlanError as error:
            raise ValueError(str(error)) from None
        return self


class GroundCfg(Cfg):
    friction: NonNegative = 1.0
    terrain: TerrainCfg | None = None


class SensorCfg(Cfg):
    kind: Literal["contact_force", "clearance", "imu"]
    entity: str = "robot"
    bodies: Names = ()
    geoms: Names = ()
    sites: Names = ()
    against: str | None = None


class SceneCfg(Cfg):
    entities: dict[str, EntityCfg | None]
    ground: GroundCfg | None = None
    sensors: dict[str, SensorCfg | None] = {}


class TermCfg(Cfg):
    """`func` is a stock term's name or an import path. Left out, it is the entry's own name."""

    func: str | None = None
    params: dict[str, Any] = {}


class ActionCfg(TermCfg):
    delay_s: Delay | None = None


class ObservationCfg(TermCfg):
    """The policy sees `scale * clip(value + noise)` for the last `history` steps, oldest first."""

    delay_s: Delay | None = None
    noise: NonNegative = 0.0
    noise_std: NonNegative = 0.0
    clip: Range | None = None
    scale: float = 1.0
    history: Annotated[Count, Field(le=1000)] = 1


class ObservationGroupCfg(Cfg):
    """With `extends`, the group starts with that group's terms, free of noise and delay."""

    extends: str | None = None
    terms: dict[str, ObservationCfg | None] = {}


class RewardCfg(TermCfg):
    weight: float


class TerminationCfg(TermCfg):
    time_out: bool = False


class EventCfg(TermCfg):
    mode: Literal["startup", "reset", "interval"]
    interval_s: Range | None = None

    @model_validator(mode="after")
    def _interval_goes_with_its_mode(self) -> Self:
        if (self.mode == "interval") != (self.interval_s is not None):
            raise ValueError("mode: interval and interval_s: [low, high] go together")
        return self


class CommandCfg(TermCfg):
    resample_s: Range | None = None


class EnvCfg(Cfg):
    num_envs: Annotated[Count, Field(le=MAX_ENVS)] = 512
    episode_length_s: Annotated[Positive, Field(le=1e6)] = 20.0
    substeps: Annotated[Count, Field(le=1000)] = 4
    physics: PhysicsCfg = PhysicsCfg()
    scene: SceneCfg
    fixed_model_variants: FixedModelVariantsCfg | None = None
    actions: dict[str, ActionCfg | None] = {}
    commands: dict[str, CommandCfg | None] = {}
    observations: dict[str, ObservationGroupCfg | None] = {}
    rewards: dict[str, RewardCfg | None] = {}
    min_reward: float | None = None
    terminations: dict[str, TerminationCfg | None] = {}
    events: dict[str, EventCfg | None] = {}
    curriculum: dict[str, TermCfg | None] = {}
    max_divergence_rate: Annotated[float, Field(gt=0, le=1)] = 0.01


def enabled(table: dict[str, T | None]) -> dict[str, T]:
    return {name: entry for name, entry in table.items() if entry is not None}
