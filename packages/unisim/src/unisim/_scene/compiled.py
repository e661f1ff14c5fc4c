"""Compiles a plan into pooled models, and describes them in the contract's neutral terms.

Adapters start from here. However many variants there are, only a few scene models exist.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import mujoco
import numpy as np
from numpy.typing import NDArray

import mjbatch
from unisim._diagnostics import diagnosing
from unisim._scene.assembly import SceneBuilder
from unisim._scene.layout import describe
from unisim._scene.speed_limits import added_damping
from unisim.backend import Constant
from unisim.errors import PlanError
from unisim.layout import Layout
from unisim.plan import ScenePlan
from unisim.reset import ResetTerm

MODEL_FIELDS = {
    ResetTerm.BODY_MASS: "body_mass",
    ResetTerm.BODY_INERTIA: "body_inertia",
    ResetTerm.BODY_COM: "body_ipos",
    ResetTerm.GEOM_SIZE: "geom_size",
    ResetTerm.JOINT_DAMPING: "dof_damping",
    ResetTerm.JOINT_ARMATURE: "dof_armature",
    ResetTerm.JOINT_FRICTION: "dof_frictionloss",
    ResetTerm.GRAVITY: "opt.gravity",
}
"""The reset terms that are one whole field of `MjModel`."""

FRICTIONS = {ResetTerm.GEOM_FRICTION: 0, ResetTerm.GEOM_TORSION: 1}
"""Those that are one column of `geom_friction`."""


@dataclass(frozen=True)
class CompiledScene:
    pools: mjbatch.VariantPools
    assignment: NDArray[np.int32]
    layout: Layout
    notes: tuple[str, ...]
    has_variants: bool

    def field(self, name: str) -> NDArray[np.float64]:
        """A model field's nominal rows: one for each env with variants, else a single one."""
        rows = np.asarray(self.pools.default(name), np.float64)
        return rows[self.assignment] if self.has_variants else rows

    @cached_property
    def added_damping(self) -> NDArray[np.float64]:
        """What the model's joint damping has on top of the term's, which a write must add."""
        return added_damping(self.pools.pools[0].model)

    def default(self, term: ResetTerm) -> NDArray[np.float64]:
        match term:
            case ResetTerm.QPOS:
                rows = self.field("qpos0")
            case ResetTerm.QVEL:
                rows = np.zeros_like(self.field("dof_damping"))
            case ResetTerm.BODY_WRENCH:
                rows = np.zeros((*self.field("body_mass").shape, 6))
            case ResetTerm.MOCAP_POS | ResetTerm.MOCAP_QUAT:
                placed = {
                    entity.mocap[body.name]: body.column
                    for entity in self.layout.entities.values()
                    for body in entity.bodies
                    if body.name in entity.mocap
                }
                columns = [placed[row] for row in sorted(placed)]
                rows = self.field(term.value.replace("mocap", "body"))[:, columns]
            case _ if term in FRICTIONS:
                rows = self.field("geom_friction")[..., FRICTIONS[term]]
            case ResetTerm.JOINT_DAMPING:
                rows = self.field("dof_damping") - self.added_damping
            case ResetTerm.ACTUATOR_STIFFNESS:
                rows = self._pull(1)
            case ResetTerm.ACTUATOR_DAMPING:
                rows = self._pull(2)
            case ResetTerm.ACTUATOR_STRENGTH:
                rows = np.ones_like(self.field("actuator_gear")[..., 0])
            case _:
                rows = self.field(MODEL_FIELDS[term])
        return _read_only(rows)

    def constant(self, constant: Constant) -> NDArray[np.float64]:
        match constant:
            case Constant.JOINT_RANGE:
                rows = self._limits("jnt_limited", "jnt_range")
            case Constant.CONTROL_RANGE:
                rows = self._limits("actuator_ctrllimited", "actuator_ctrlrange")
            case Constant.EFFORT_RANGE:
                rows = self._effort_range()
            case Constant.ACTUATOR_GEAR:
                rows = self.field("actuator_gear")[..., 0]
            case Constant.SITE_POS | Constant.SITE_QUAT | Constant.SITE_SIZE:
                rows = self.field(constant.value)
        return _read_only(rows)

    def _pull(self, parameter: int) -> NDArray[np.float64]:
        """Other kinds of bias, such as a muscle's, give their parameters other meanings."""
        is_affine = self.field("actuator_biastype") == int(mujoco.mjtBias.mjBIAS_AFFINE)
        return np.where(is_affine, -self.field("actuator_biasprm")[..., parameter], 0.0)

    def _effort_range(self) -> NDArray[np.float64]:
        """The tightest of the force range, a motor's control range and the joint's own cap."""
        rows = self._limits("actuator_forcelimited", "actuator_forcerange")
        controls, gear = self.constant(Constant.CONTROL_RANGE), self.field("actuator_gear")[..., :1]
        caps = self._limits("jnt_actfrclimited", "jnt_actfrcrange")
        for entity in self.layout.entities.values():
            joints = {joint.name: joint.column for joint in entity.joints}
            for actuator in entity.actuators:
                column, effort = actuator.column, rows[:, actuator.column]
                if actuator.kind == "torque":
                    effort = controls[:, column].clip(*np.hsplit(effort, 2))
                if actuator.joint in joints:
                    effort = np.sort(np.where(gear[:, column], effort, 0) * gear[:, column])
                    effort = effort.clip(*np.hsplit(caps[:, joints[actuator.joint]], 2))
                rows[:, column] = effort
        return rows

    def _limits(self, limited: str, bounds: str) -> NDArray[np.float64]:
        return np.where(self.field(limited)[..., None], self.field(bounds), [-np.inf, np.inf])


def compile_scene(plan: ScenePlan, memory_bytes: int | None = None) -> CompiledScene:
    builder, notes = SceneBuilder(plan, visuals=False), list[str]()

    def build(variant: mujoco.MjSpec | None) -> mujoco.MjSpec:
        scene = builder.build(variant)
        scene.memory = memory_bytes or scene.memory
        return scene

    with diagnosing("the scene", notes):
        if (variants := plan.variants) is None:
            pools = mjbatch.VariantPools.single(build(None).compile())
        else:
            sensed = [g for s in plan.sensors if s.entity == variants.entity for g in s.geoms]
            try:
                pools = mjbatch.pool_variants(
                    builder.variants(),
                    build,
                    prefix=f"{variants.entity}/",
                    pinned=lambda name: any(_matches(pattern, name) for pattern in sensed),
                )
            except mjbatch.VariantError as error:
                raise PlanError(str(error)) from error
    assignment = np.zeros(plan.num_envs, np.int32) if variants is None else variants.assignment
    all_notes = tuple(dict.fromkeys(builder.notes + notes))
    return CompiledScene(pools, assignment, describe(plan, pools), all_notes, variants is not None)


def _matches(pattern: str, name: str) -> bool:
    try:
        return pattern == name or re.fullmatch(pattern, name) is not None
    except re.error:
        return False  # reported when the sensor is added


def _read_only(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.frombuffer(rows.tobytes(), np.float64).reshape(rows.shape)
