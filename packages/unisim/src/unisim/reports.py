"""What the services find out, as plain data: of a scene, a robot's file or a mesh."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from unisim.plan import EntityPlan, PhysicsOptions

Verdict = Literal["asked", "known", "unexplained"]


@dataclass(frozen=True)
class Difference:
    """One `quantity` in which some `parts` of an entity, all of one `kind`, are not the file's.

    It was `asked` for by the task, has a `known` cause in how we read files, or is `unexplained`.
    """

    entity: str
    kind: str
    parts: tuple[str, ...]
    quantity: str
    verdict: Verdict
    cause: str

    def __str__(self) -> str:
        more = f" and {len(self.parts) - 3} more" if self.parts[3:] else ""
        parts = f"{self.kind} {', '.join(self.parts[:3])}{more}".strip()
        return f"{self.entity}, {parts}: {self.quantity}. {self.cause[:1].upper()}{self.cause[1:]}."


@dataclass(frozen=True)
class JointReport:
    """A limit that does not exist is None. `follows` is the joint that this one mimics."""

    name: str
    kind: str
    body: str
    range: tuple[float, float] | None
    effort_limit: float | None
    follows: str | None


@dataclass(frozen=True)
class ActuatorReport:
    name: str
    kind: str
    joint: str | None


@dataclass(frozen=True)
class BodyReport:
    name: str
    parent: str
    mass_kg: float
    collision_shapes: int


@dataclass(frozen=True)
class Problem:
    problem: str
    fix: str


@dataclass(frozen=True)
class ModelReport:
    """`executor` is the MuJoCo backend's choice for the file as it is. No joint is the base's."""

    mass_kg: float
    floating_base: bool
    joints: tuple[JointReport, ...]
    actuators: tuple[ActuatorReport, ...]
    bodies: tuple[BodyReport, ...]
    executor: str
    executor_reason: str
    problems: tuple[Problem, ...]
    differences: tuple[Difference, ...] = ()


@dataclass(frozen=True)
class RobotGuess:
    """A start for walking, with `feet`; for driving, with `wheels`; or for reaching, with `tips`.

    Attributes:
        joints: those that a policy should drive. Servos hold the others at `joint_pos`.
        slides: those of `joints` that slide.
        feet: each foot's body, and its share of the gait's cycle.
        tips: each tip's body, and the tip's place in that body's frame.
        size_m: the height of the hips when standing, or the length of the longest limb.
        centre: the middle of the robot in its pose, in the world.
        reasons: for each guess by its topic, a sentence on what was chosen and why.
        wheels: each wheel's joint, which is not among `joints`, and its radius.
        tyres: the wheels' bodies.
        other_joint_pos: the values in `qpos` of ball joints and loose bodies.
        floor_m: the height of a floor that a fixed robot's file brings.
    """

    entity: EntityPlan
    physics: PhysicsOptions
    joint_pos: Mapping[str, float]
    joints: tuple[str, ...]
    slides: tuple[str, ...]
    feet: Mapping[str, float]
    tips: Mapping[str, tuple[float, ...]]
    size_m: float
    centre: tuple[float, ...]
    reasons: Mapping[str, str]
    wheels: Mapping[str, float] = field(default_factory=dict)
    tyres: tuple[str, ...] = ()
    other_joint_pos: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    floor_m: float | None = None


@dataclass(frozen=True)
class PickGuess:
    """A start for picking things up from the plane z = 0.

    Attributes:
        robot: an arm that looks down over its workspace, with the gripper open. Its entity has one
            site, between the fingers: z points out of the hand, and they close along y.
        travel: for a joint of each of the gripper's motors, its value when closed and when open.
        fingers: the two bodies that grip.
        opening_m: between the fingertips. A hinged jaw counts up to a swing of 45°.
        reach_m: how far the site gets from the first joint, over the ground.
        centre: of a square a third of that across, in which the arm best reaches straight down.
        left: the axis of the world that points to the arm's left, as (x, y).
        armature: what the joints of a gripper on a tendon need added, so as not to shake.
    """

    robot: RobotGuess
    travel: Mapping[str, tuple[float, float]]
    fingers: tuple[str, ...]
    opening_m: float
    reach_m: float
    centre: tuple[float, float]
    left: tuple[float, float]
    armature: Mapping[str, float]


@dataclass(frozen=True)
class ImportedMesh:
    """`size_m` is longest side first. `cached` says that an earlier decomposition was reused."""

    name: str
    path: Path
    parts: int
    mass_kg: float
    size_m: tuple[float, float, float]
    cached: bool
