"""The plan: everything a backend needs to build a scene, as frozen data that pickles.

A plan names no engine, and making one opens no file. A field left at None keeps what the model file
says. Lengths are in metres, angles in radians, and quaternions are (w, x, y, z). Wherever a field
takes names, each is a literal name or a regular expression (see `match_names`).
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from unisim.errors import PlanError, closest
from unisim.parts import PartPlan, SitePlan
from unisim.terrain import TerrainPlan

GROUND = "ground"

Base = Literal["floating", "fixed", "mocap"]
ByJoint = float | Mapping[str, float]


@dataclass(frozen=True)
class PhysicsOptions:
    timestep_s: float | None = None
    integrator: Literal["euler", "implicitfast", "implicit", "rk4"] | None = None
    cone: Literal["pyramidal", "elliptic"] | None = None
    impratio: float | None = None
    iterations: int | None = None
    ls_iterations: int | None = None
    noslip_iterations: int | None = None
    tolerance: float | None = None
    gravity: tuple[float, float, float] | None = None


@dataclass(frozen=True)
class ActuatorPlan:
    """Drives `joints`. An actuator that the file has on such a joint is converted in place.

    A `position` actuator exerts `stiffness * (control - angle) - damping * speed`, a `velocity`
    actuator `damping * (control - speed)`, and a `torque` actuator its control. All are clipped to
    `effort_limit`. With `no_load_speed`, they are then clipped at every physics step to
    `stall_effort * (±1 - speed / no_load_speed)`; `stall_effort` defaults to `effort_limit`.

    Each number may be a table by joint name or pattern, in which a later entry wins.
    """

    joints: tuple[str, ...]
    kind: Literal["position", "velocity", "torque"] = "position"
    stiffness: ByJoint | None = None
    damping: ByJoint | None = None
    effort_limit: ByJoint | None = None
    armature: ByJoint | None = None
    no_load_speed: ByJoint | None = None
    stall_effort: ByJoint | None = None

    def __post_init__(self) -> None:
        group = f"the actuators on {', '.join(self.joints)}"
        if self.no_load_speed is None and self.stall_effort is not None:
            raise PlanError(f"{group} have a stall_effort; give them a no_load_speed too")
        if self.no_load_speed is not None and not (self.stall_effort or self.effort_limit):
            raise PlanError(f"{group} have a no_load_speed; add a stall_effort or an effort_limit")


@dataclass(frozen=True)
class EntityPlan:
    """A robot or an object. `pos` and `quat` place its root body in the world.

    `fit_primitives` replaces its collision shapes with capsules and spheres that lie inside them.
    `base` frees its root or welds it to the world. Without `self_collision`, its bodies pass
    through each other. Without `scenery`, all of its file is left out but its floor and its tree
    with the most joints. The geoms that match `twisting`, or whose bodies do, get a `condim` of at
    least 4, so that their torsional friction acts.

    `parts` make an entity without a file, and `sites` are added to any. With the base `mocap`, it
    is fixed wherever `ResetTerm.MOCAP_POS` and `MOCAP_QUAT` put it. So are the bodies in `mocap`,
    which hang on the world without a joint; the rest of such a file is not gathered under one root.
    With `hard`, its contacts are as stiff as the time step allows, so that a grip does not sink in.
    Its geoms then have priority, and so set the friction too.
    """

    name: str
    source: Path | None  # None for one that has parts, or whose sources are the plan's variants
    pos: tuple[float, float, float] | None = None
    quat: tuple[float, float, float, float] | None = None
    actuators: tuple[ActuatorPlan, ...] = ()
    fit_primitives: bool = False
    base: Base | None = None
    self_collision: bool = True
    scenery: bool = True
    twisting: tuple[str, ...] = ()
    parts: tuple[PartPlan, ...] = ()
    sites: tuple[SitePlan, ...] = ()
    mocap: tuple[str, ...] = ()
    hard: bool = False


@dataclass(frozen=True)
class GroundPlan:
    """The plane z = 0, and a terrain on it. They replace any floor that a model file brings."""

    friction: float = 1.0
    terrain: TerrainPlan | None = None


@dataclass(frozen=True)
class SensorPlan:
    """One value for each matching body, geom and site of `entity`; by default for its root body.

    `contact_force` is the net force on the part in the world frame, 3 numbers, from `against` (an
    entity's name or "ground") or from anything. `clearance` is the gap between the part's lowest
    point and the plane z = 0, 1 number. `position` is where the part is, 3 numbers: on a terrain,
    that tells which height to take off its clearance.

    `touch` is the number of contacts with `against`, 1 number; by default, of the whole entity.

    `imu` is at sites or at bodies' origins, and has 10 numbers: a gyro's and an accelerometer's in
    the part's frame, and the quaternion of that frame.
    """

    name: str
    kind: Literal["contact_force", "clearance", "position", "imu", "touch"]
    entity: str
    bodies: tuple[str, ...] = ()
    geoms: tuple[str, ...] = ()
    against: str | None = None
    sites: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for key in ("geoms", "against") if self.kind == "imu" else ("sites",):
            if getattr(self, key):
                raise PlanError(f"sensor {self.name!r} is of kind {self.kind}; leave out its {key}")


@dataclass(frozen=True)
class MeshOptions:
    """How a bare OBJ or STL source becomes an object: metres per file unit, and kg/m³."""

    scale: float = 1.0
    density: float = 600.0


@dataclass(frozen=True, eq=False)
class FixedVariantPlan:
    """The sources that one entity takes, and which one each env keeps for the backend's life.

    `assignment` is a read-only int32 array of indices into `names`, one per env, also after
    pickling.
    """

    entity: str
    names: tuple[str, ...]
    sources: tuple[Path, ...]
    assignment: NDArray[np.int32]
    mesh: MeshOptions = MeshOptions()

    def __post_init__(self) -> None:
        if not self.names or len(self.names) != len(self.sources):
            raise PlanError(
                "a variant plan needs at least one variant, and one source for each name"
            )
        _require_unique("variant", self.names)
        given = np.asarray(self.assignment)
        if given.ndim != 1 or given.dtype.kind not in "iu":
            raise PlanError("the assignment must be a list of whole numbers, one for each env")
        if ((given < 0) | (given >= len(self.names))).any():
            raise PlanError(f"the assignment must hold indices from 0 to {len(self.names) - 1}")
        # An array over immutable bytes cannot be made writable again.
        frozen = np.frombuffer(given.astype(np.int32).tobytes(), np.int32)
        object.__setattr__(self, "assignment", frozen)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.entity, self.names, self.sources, self.assignment, self.mesh)


@dataclass(frozen=True)
class ScenePlan:
    """`num_envs` worlds of one scene. One `SimBackend.step` is `substeps` physics steps."""

    num_envs: int
    entities: tuple[EntityPlan, ...]
    substeps: int = 1
    physics: PhysicsOptions = PhysicsOptions()
    ground: GroundPlan | None = None
    sensors: tuple[SensorPlan, ...] = ()
    variants: FixedVariantPlan | None = None

    def __post_init__(self) -> None:
        if self.num_envs < 1 or self.substeps < 1:
            raise PlanError("num_envs and substeps must be at least 1")
        if not self.entities:
            raise PlanError("the scene has no entities; add one with a source")
        names = [entity.name for entity in self.entities]
        _require_unique("entity", names)
        _require_unique("sensor", [sensor.name for sensor in self.sensors])
        if self.variants is not None:
            _require_known("the variant catalog", self.variants.entity, names)
            if (count := len(self.variants.assignment)) != self.num_envs:
                raise PlanError(f"the assignment has {count} entries for {self.num_envs} envs")
        for entity in self.entities:
            if not re.fullmatch(r"\w+", entity.name) or entity.name == GROUND:
                raise PlanError(
                    f"an entity cannot be called {entity.name!r}; use letters, digits and "
                    f"underscores, and not {GROUND!r}"
                )
            if entity.source is not None and entity.parts:
                raise PlanError(f"entity {entity.name!r} has both a source and parts; keep one")
            if entity.source is None and not entity.parts and not self.is_varied(entity.name):
                raise PlanError(
                    f"entity {entity.name!r} has no source; give it a model file, or parts"
                )
            _require_unique("part", [part.name for part in entity.parts])
            if entity.quat is not None and not any(entity.quat):
                raise PlanError(f"entity {entity.name!r} has a zero quat; upright is (1, 0, 0, 0)")
        ground = [GROUND] if self.ground else []
        for sensor in self.sensors:
            _require_known(f"sensor {sensor.name!r}", sensor.entity, names)
            if sensor.kind == "clearance" and (not ground or sensor.against not in (None, GROUND)):
                raise PlanError(f"sensor {sensor.name!r} measures clearance, which needs a ground")
            if sensor.against is not None:
                _require_known(f"sensor {sensor.name!r}", sensor.against, names + ground)

    def is_varied(self, entity: str) -> bool:
        return self.variants is not None and self.variants.entity == entity


def _require_unique(what: str, names: list[str] | tuple[str, ...]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise PlanError(f"the {what} name {name!r} is used {count} times; rename all but one")


def _require_known(user: str, name: str, entities: list[str]) -> None:
    if name not in entities:
        raise PlanError(f"{user} names the unknown entity {name!r}; {closest(name, entities)}")
