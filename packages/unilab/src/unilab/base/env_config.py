"""The `env` section of a task. docs/tasks.md explains every key.

A table of terms maps a name of the user's choice to a term. An entry set to None is switched off.
"""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, model_validator

from unilab.base.schema import Cfg, Count, Delay, Names, NonNegative, Positive, Range, Vec3
from unilab.base.variants import FixedModelVariantsCfg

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


class GroundCfg(Cfg):
    friction: NonNegative = 1.0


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
