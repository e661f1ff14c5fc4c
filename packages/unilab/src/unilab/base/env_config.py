"""The `env` section of a task. A `#:` comment is a key's meaning in docs/keys.md.

A table of terms maps a name of the user's choice to a term. An entry set to None is switched off.
"""

from itertools import cycle, islice
from math import radians
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Discriminator, Field, Tag, model_validator

from unilab.base.part_config import PartCfg, SiteCfg
from unilab.base.ray_config import RaySensorCfg
from unilab.base.schema import Cfg, Count, Delay, Names, NonNegative, Positive, Range, Seed, Vec3
from unilab.base.variants import FixedModelVariantsCfg
from unisim import PlanError, StripPlan, TerrainPlan

MAX_ENVS = 262_144
MAX_PARTS = 1000

T = TypeVar("T")

ByJoint = Annotated[
    Annotated[T, Tag("")] | Annotated[dict[str, T], Tag("{}")],
    Discriminator(lambda value: "{}" if isinstance(value, dict) else ""),
]
"""One number, or a table of them by joint name or pattern."""


class PhysicsCfg(Cfg):
    timestep_s: Annotated[float, Field(ge=1e-6)] | None = None  #: The length of a physics step
    #: MuJoCo's integrator
    integrator: Literal["euler", "implicitfast", "implicit", "rk4"] | None = None
    cone: Literal["pyramidal", "elliptic"] | None = None  #: The friction cone
    impratio: Positive | None = None  #: How much stiffer friction is than the normal force
    iterations: Annotated[Count, Field(le=10_000)] | None = None  #: Of the solver, at most
    ls_iterations: Annotated[Count, Field(le=10_000)] | None = None  #: Its line search's
    noslip_iterations: Annotated[int, Field(ge=0, le=10_000)] | None = None  #: Of the no-slip pass
    tolerance: NonNegative | None = None  #: At which the solver stops
    gravity: Vec3 | None = None  #: In the world's frame, m/s²


class TermCfg(Cfg):
    func: str | None = None  #: A stock term or an import path; by default the entry's name
    params: dict[str, Any] = {}  #: Its arguments


class ActuatorCfg(Cfg):
    joints: Names  #: The file's actuator on each is converted; a joint without one gets one
    kind: Literal["position", "velocity", "torque"] = "position"  #: What its control is
    stiffness: ByJoint[Positive] | None = None  #: Torque for each radian of error
    damping: ByJoint[NonNegative] | None = None  #: Torque for each rad/s
    effort_limit: ByJoint[Positive] | None = None  #: The most torque, or force on a slide
    armature: ByJoint[NonNegative] | None = None  #: The rotor's inertia, at the joint
    #: The speed at which a DC motor's torque falls to 0
    no_load_speed: ByJoint[Positive] | None = None
    #: That motor's torque at rest; by default `effort_limit`
    stall_effort: ByJoint[Positive] | None = None
    model: TermCfg | None = None  #: Your own law from the control to a torque, at each physics step

    @model_validator(mode="after")
    def _has_one_law(self) -> Self:
        if self.model and (self.stiffness is not None or self.damping is not None):
            raise ValueError("a model replaces stiffness and damping; set those to null")
        return self


class EntityCfg(Cfg):
    source: Path | None = None  #: MJCF, URDF, a mesh in metres, `builtin:NAME` or `menagerie:NAME`
    pos: Vec3 | None = None  #: Of the root body, m; by default the file's
    quat: tuple[float, float, float, float] | None = None  #: Of the root body, (w, x, y, z)
    #: The default pose, by joint name or pattern; a ball joint takes a quaternion. A later entry
    #: wins, and other joints stay at the file's reference pose. Keyframes are not used
    joint_pos: dict[str, float | tuple[float, ...]] = {}
    #: Groups of joints. A value left out keeps the file's. Each number may be a table by joint
    #: name or pattern, in which a later entry wins
    actuators: dict[str, ActuatorCfg | None] = {}
    fit_primitives: bool = False  #: Replace its collision shapes with capsules
    #: By default the file decides, and `parts` float. `mocap` is fixed wherever a reset puts it
    base: Literal["floating", "fixed", "mocap"] | None = None
    self_collision: bool = True  #: With `false`, its bodies pass through each other
    scenery: bool = True  #: With `false`, its file's obstacles and loose objects are left out
    #: Simple shapes, in place of a `source`. The first is the root
    parts: Annotated[dict[str, PartCfg | None], Field(max_length=MAX_PARTS)] = {}
    sites: dict[str, SiteCfg | None] = {}  #: Frames and regions to add to it
    mocap: Names = ()  #: Its file's bodies that a reset may place, each on its own
    hard: bool = False  #: Its contacts are as stiff as they can be, so that grips do not sink in


_Height = Annotated[float, Field(ge=0, le=2)]
_Angle = Annotated[float, Field(ge=0, le=45)]


class _StripCfg(Cfg):
    share: Annotated[float, Field(ge=1e-3, le=1e3)] = 1.0  #: Its weight among the envs


class StairsCfg(_StripCfg):
    height: tuple[_Height, _Height] = (0.02, 0.12)  #: Of a riser, from easiest to hardest, m
    width: Positive = 0.3  #: Of a tread, m
    steps: Annotated[Count, Field(le=1000)] = 6  #: Risers in a flight

    def plan(self) -> StripPlan:
        return StripPlan("stairs", self.height, self.width, self.steps)


class SlopesCfg(_StripCfg):
    angle_deg: tuple[_Angle, _Angle] = (3.0, 20.0)  #: From easiest to hardest
    width: Positive = 2.0  #: A ramp's run, m, stretched to fit the tile

    def plan(self) -> StripPlan:
        easy, hard = map(radians, self.angle_deg)
        return StripPlan("slopes", (easy, hard), self.width)


class RoughCfg(_StripCfg):
    height: tuple[_Height, _Height] = (0.02, 0.1)  #: Of the highest point, easiest to hardest, m
    width: Positive = 0.25  #: Between points, m

    def plan(self) -> StripPlan:
        return StripPlan("rough", self.height, self.width)


class BlocksCfg(_StripCfg):
    height: tuple[_Height, _Height] = (0.02, 0.12)  #: Of the highest block, easiest to hardest, m
    width: Positive = 0.6  #: A square's side, m

    def plan(self) -> StripPlan:
        return StripPlan("blocks", self.height, self.width)


class GapsCfg(_StripCfg):
    gap: tuple[_Height, _Height] = (0.05, 0.2)  #: From easiest to hardest, m, to the nearest 0.01
    width: Positive = 1.0  #: The ground between two gaps is 1 to 1.5 times this long, m
    depth: _Height = 0.4  #: How high the tile stands above the floor of its gaps, m

    def plan(self) -> StripPlan:
        return StripPlan("gaps", self.gap, self.width, depth=self.depth)


class StonesCfg(_StripCfg):
    gap: tuple[_Height, _Height] = (0.05, 0.15)  #: From easiest to hardest, m, to the nearest 0.05
    width: Positive = 0.5  #: A stone's side, m, to the nearest 0.05
    depth: _Height = 0.4  #: A stone's height, m

    def plan(self) -> StripPlan:
        return StripPlan("stones", self.gap, self.width, depth=self.depth)


class TerrainCfg(Cfg):
    levels: Count = 6  #: Tiles in a strip. A single one is the hardest
    tile_size: Positive = 8.0  #: A tile's side, m
    seed: Seed = 0  #: Fixes all that is random in it, whatever `training.seed` is
    stairs: StairsCfg | None = None  #: Flights up and down along x, without landings
    slopes: SlopesCfg | None = None  #: Ramps up and down along x
    rough: RoughCfg | None = None  #: Triangles between points of random height
    blocks: BlocksCfg | None = None  #: 40 % of a grid's squares, raised by height / 3 or more
    gaps: GapsCfg | None = None  #: Trenches along y. Episodes start on 2 m of solid ground
    stones: StonesCfg | None = None  #: Stepping stones in shifted rows, with such a landing

    @property
    def strips(self) -> list[StairsCfg | SlopesCfg | RoughCfg | BlocksCfg | GapsCfg | StonesCfg]:
        kinds = (self.stairs, self.slopes, self.rough, self.blocks, self.gaps, self.stones)
        return [strip for strip in kinds if strip]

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
    friction: NonNegative = 1.0  #: Sliding friction, of any terrain too
    terrain: TerrainCfg | None = None  #: A strip of tiles for each kind that it names


class SensorCfg(Cfg):
    #: For each part: the net contact force in the world's frame, the gap to the ground, an IMU, or
    #: the number of contacts. With no part named, `touch` counts those of the whole entity
    kind: Literal["contact_force", "clearance", "imu", "touch"]
    entity: str = "robot"  #: Whose parts it measures; with none named, its root
    bodies: Names = ()  #: Bodies to measure
    geoms: Names = ()  #: Geoms to measure, except for an `imu`
    sites: Names = ()  #: Only for an `imu`
    against: str | None = None  #: Count only contacts with this entity, or with `ground`


class SceneCfg(Cfg):
    entities: dict[str, EntityCfg | None]  #: Robots and objects
    ground: GroundCfg | None = None  #: `{}` adds the plane z = 0, in place of a file's floor
    sensors: dict[str, SensorCfg | None] = {}  #: A model file's own are called `entity/name`
    ray_sensors: dict[str, RaySensorCfg | None] = {}  #: Depth cameras and lidars, read as sensors


class ActionCfg(TermCfg):
    delay_s: Delay | None = None  #: How late its control arrives: one number, or a range


class ObservationCfg(TermCfg):
    delay_s: Delay | None = None  #: How old the value is: one number, or a range
    noise: NonNegative = 0.0  #: Uniform noise, ± this
    noise_std: NonNegative = 0.0  #: Gaussian noise
    bias: NonNegative = 0.0  #: An offset within ± this, which lasts for an episode
    clip: Range | None = None  #: Bounds, before `scale`
    scale: float = 1.0  #: The policy sees `scale * clip(value + noise)`
    history: Annotated[Count, Field(le=1000)] = 1  #: Steps seen, oldest first


class ObservationGroupCfg(Cfg):
    #: An earlier group. This one starts with its terms, free of noise, bias and delay
    extends: str | None = None
    terms: dict[str, ObservationCfg | None] = {}  #: Joined in this order


class RewardCfg(TermCfg):
    weight: float  #: A rate per second: a step pays `step_dt * Σ weight * term`


class TerminationCfg(TermCfg):
    time_out: bool = False  #: It truncates the episode, so the learner bootstraps


class EventCfg(TermCfg):
    mode: Literal["startup", "reset", "interval"]  #: Once, each episode, or on a timer
    interval_s: Range | None = None  #: The timer's range

    @model_validator(mode="after")
    def _interval_goes_with_its_mode(self) -> Self:
        if (self.mode == "interval") != (self.interval_s is not None):
            raise ValueError("mode: interval and interval_s: [low, high] go together")
        return self


class CommandCfg(TermCfg):
    resample_s: Range | None = None  #: Draw again after a time in this range, as at each reset


class EnvCfg(Cfg):
    num_envs: Annotated[Count, Field(le=MAX_ENVS)] = 512  #: In each process
    #: The time limit. In training it may come up to 2 % early, so that envs share the cost of a
    #: reset
    episode_length_s: Annotated[Positive, Field(le=1e6)] = 20.0
    substeps: Annotated[Count, Field(le=1000)] = 4  #: Physics steps in one env step
    physics: PhysicsCfg = PhysicsCfg()  #: MuJoCo's options. One left out keeps the file's value
    scene: SceneCfg  #: What is simulated
    fixed_model_variants: FixedModelVariantsCfg | None = None  #: A model for each env
    #: The policy's action is split among them in order. A servo that none drives holds the default
    #: pose
    actions: dict[str, ActionCfg | None] = {}
    commands: dict[str, CommandCfg | None] = {}  #: What the policy is asked to do
    #: By default the policy sees the group `actor`, and the critic `critic` if there is one
    observations: dict[str, ObservationGroupCfg | None] = {}
    rewards: dict[str, RewardCfg | None] = {}  #: Summed by weight
    min_reward: float | None = None  #: A floor on the weighted sum
    terminations: dict[str, TerminationCfg | None] = {}  #: Any one ends the episode
    events: dict[str, EventCfg | None] = {}  #: They set state and randomize
    curriculum: dict[str, TermCfg | None] = {}  #: They ease the task, in training only
    #: An env that goes NaN is reset, counted and left out of learning. Above this share of samples,
    #: the run stops with the cause
    max_divergence_rate: Annotated[float, Field(gt=0, le=1)] = 0.01

    def with_envs(self, count: int) -> Self:
        """With the first `count` envs, and of its listed catalog only their variants."""
        changes: dict[str, Any] = {"num_envs": count}
        if (catalog := self.fixed_model_variants) is not None:
            names = tuple(islice(cycle(catalog.explicit_variant_names or catalog.names), count))
            variants = tuple(variant for variant in catalog.variants or () if variant.name in names)
            update = {"variants": variants, "explicit_variant_names": names}
            changes["fixed_model_variants"] = catalog.model_copy(update=update)
        return self.model_copy(update=changes)


def enabled(table: dict[str, T | None]) -> dict[str, T]:
    return {name: entry for name, entry in table.items() if entry is not None}
