"""The scene that the checks share, and a backend wrapped for NumPy.

Most checks use one model with different numbers in it, because some engines compile for each model.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unisim import (
    ActuatorPlan,
    EntityPlan,
    GroundPlan,
    PhysicsOptions,
    Reading,
    ResetPayload,
    ResetTerm,
    ScenePlan,
    SensorPlan,
    SimBackend,
    Write,
    create_backend,
    find_backend,
)

TIMESTEP_S = 0.004
SUBSTEPS = 5
STEP_S = TIMESTEP_S * SUBSTEPS
GRAVITY = 9.81

# Two links that swing in the x-z plane. The actuators are listed in reverse joint order.
_ARM = """<mujoco><compiler angle="radian"/><worldbody>
  <body name="upper" pos="0 2 1">
    <joint name="shoulder" axis="0 1 0" range="-2 2" damping="{damping}" armature="{armature}"
           frictionloss="{frictionloss}"/>
    <geom type="capsule" fromto="0 0 0 {length} 0 0" size="0.02" mass="1"/>
    <body name="fore" pos="{length} 0 0">
      <joint name="elbow" axis="0 1 0" damping="0.05"/>
      <geom type="capsule" fromto="0 0 0 0.2 0 0" size="0.02" mass="0.5"/>
      <site name="tip" pos="0.2 0 0" size="0.01"/>
    </body>
  </body></worldbody>
  <actuator><motor name="second" joint="elbow" gear="2"/>
    <motor name="first" joint="shoulder"/></actuator>
</mujoco>"""
_BALL = """<mujoco><worldbody>
  <body name="ball" pos="0 0 1"><freejoint/>
    <inertial pos="{com} 0 0" mass="{mass}" diaginertia="{inertia} {inertia} {inertia}"/>
    <geom name="skin" size="{radius}" friction="{friction} {torsion}" condim="4" priority="1"/>
  </body>
</worldbody></mujoco>"""
NOMINAL = {
    "damping": 0.1,
    "armature": 0.01,
    "frictionloss": 0.01,
    "length": 0.3,
    "stiffness": 40.0,
    "servo_damping": 2.0,
    "effort": 8.0,
    "com": 0.01,
    "mass": 2.0,
    "inertia": 0.008,
    "radius": 0.1,
    "friction": 0.5,
    "torsion": 0.005,
    "gravity": -GRAVITY,
}


class Undeclared(Exception):
    """The check is of a capability that the backend does not declare."""


class World:
    """A backend that watches every reading."""

    def __init__(self, backend: SimBackend, num_envs: int) -> None:
        self.backend, self.layout, self.num_envs = backend, backend.layout, num_envs
        self.frame = backend.watch(list(Reading))

    def __getitem__(self, reading: Reading) -> NDArray[np.float32]:
        values: NDArray[np.float32] = self.frame.unpack(np.from_dlpack(self.frame.data))[reading]
        return values.copy()

    def sensor(self, name: str) -> NDArray[np.float32]:
        return self[Reading.SENSORS][:, self.layout.sensors[name]]

    def default(self, term: ResetTerm) -> NDArray[np.float64]:
        """A writable copy, with a row for each env."""
        rows = self.backend.get_reset_term_default(term)
        return np.broadcast_to(rows, (self.num_envs, *rows.shape[1:])).copy()

    def step(self, steps: int = 1, control: ArrayLike = 0.0) -> None:
        rows = np.empty((self.num_envs, self.layout.nu), np.float32)
        rows[:] = control
        for _ in range(steps):
            self.backend.step(rows)

    def commit(
        self, envs: ArrayLike, writes: Mapping[ResetTerm, NDArray[Any]], restart: bool = False
    ) -> None:
        mask = np.isin(np.arange(self.num_envs), envs)
        staged = {term: Write(mask, rows.astype(np.float32)) for term, rows in writes.items()}
        self.backend.commit(ResetPayload(mask & restart, staged))


@dataclass(frozen=True)
class Harness:
    """The backend to check, a scratch folder, and the options to build it with."""

    backend: str
    folder: Path
    options: Mapping[str, Any] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=count, init=False, repr=False)

    def require(self, *terms: ResetTerm, variants: bool = False) -> None:
        declared = find_backend(self.backend).capabilities
        if (
            not declared.reset_terms.issuperset(terms)
            or variants > declared.supports_fixed_variants
        ):
            raise Undeclared

    def write(self, xml: str) -> Path:
        path = self.folder / f"model_{next(self._numbers)}.xml"
        path.write_text(xml)
        return path

    def plan(self, num_envs: int = 3, **changes: float) -> ScenePlan:
        """An arm on a fixed base and a ball 1 m above the ground, with `changes` to `NOMINAL`."""
        values = NOMINAL | changes
        servo = ActuatorPlan(
            ("shoulder",),
            "position",
            values["stiffness"],
            values["servo_damping"],
            values["effort"],
        )
        return ScenePlan(
            num_envs=num_envs,
            entities=(
                EntityPlan("arm", self.write(_ARM.format(**values)), actuators=(servo,)),
                EntityPlan("ball", self.write(_BALL.format(**values))),
            ),
            substeps=SUBSTEPS,
            physics=PhysicsOptions(TIMESTEP_S, "implicitfast", gravity=(0, 0, values["gravity"])),
            ground=GroundPlan(),
            sensors=(
                SensorPlan("height", "clearance", "ball"),
                SensorPlan("support", "contact_force", "ball", against="ground"),
            ),
        )

    def with_source(self, plan: ScenePlan, entity: str, source: Path | None) -> ScenePlan:
        entities = (replace(e, source=source) if e.name == entity else e for e in plan.entities)
        return replace(plan, entities=tuple(entities))

    @contextmanager
    def world(self, plan: ScenePlan | None = None) -> Iterator[World]:
        plan = plan or self.plan()
        with create_backend(self.backend, plan, self.options) as backend:
            yield World(backend, plan.num_envs)


def throw(world: World) -> NDArray[np.float32]:
    """Swing the arm and skid the spinning ball along the ground. Returns where everything ends."""
    ball = world.layout.entities["ball"]
    assert ball.root_qpos is not None and ball.root_dof is not None
    qpos, qvel = world.default(ResetTerm.QPOS), world.default(ResetTerm.QVEL)
    qpos[:, ball.root_qpos + 2], qvel[:, ball.root_dof] = 0.16, 2.0
    qvel[:, ball.root_dof + 5] = 3.0
    world.commit(range(world.num_envs), {ResetTerm.QPOS: qpos, ResetTerm.QVEL: qvel}, restart=True)
    world.step(12, control=(0.1, -0.7))
    return np.concatenate([world[Reading.QPOS], world[Reading.QVEL]], axis=1)


def assert_near(actual: ArrayLike, expected: ArrayLike, tolerance: float, what: str) -> None:
    """NaN is near nothing."""
    error = np.abs(np.subtract(actual, expected)).max()
    assert error <= tolerance, f"{what}: off by {error:.3g}; got {actual!r}, expected {expected!r}"
