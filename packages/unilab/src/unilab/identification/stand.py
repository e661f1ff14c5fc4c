"""A robot bolted to a stand, with what its file and a task say of its joints."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unilab.base.env_config import enabled
from unilab.base.errors import ConfigError
from unilab.config.loading import load_config
from unilab.envs.plan import make_plan
from unisim import (
    ActuatorPlan,
    Constant,
    EntityPlan,
    ResetTerm,
    ScenePlan,
    create_backend,
    guess_robot,
    match_names,
)

Floats = NDArray[np.float64]

JOINT_TERMS = {
    "armature": ResetTerm.JOINT_ARMATURE,
    "friction": ResetTerm.JOINT_FRICTION,
    "damping": ResetTerm.JOINT_DAMPING,
}


class Stand:
    """Attributes:
    plan: one world of the robot alone, in the task's physics or else its file's.
    actions: the names of the task's action terms.
    joints: the hinges and slides, by name.
    limits: of each of them, (low, high).
    solid: the bodies that have shapes.
    drives: for the joints that have a motor or a servo, what it is.
    """

    def __init__(self, model: Path, task: str | None) -> None:
        self.model, self.task, self.actions = model, task, ["joint_position"]
        self.plan = ScenePlan(1, (EntityPlan("robot", model),))
        self._pose: dict[str, float | tuple[float, ...]] | None = None
        if task is not None:
            cfg = load_config([f"task={task}"]).env
            planned = make_plan(cfg)
            entity = next((e for e in planned.entities if e.name == "robot"), planned.entities[0])
            self.plan = ScenePlan(1, (replace(entity, source=model),), physics=planned.physics)
            self.actions = list(enabled(cfg.actions))
            self._pose = enabled(cfg.scene.entities)[entity.name].joint_pos
        self.entity = replace(
            self.plan.entities[0], base="fixed", scenery=False, fit_primitives=False
        )
        self.plan = replace(self.plan, entities=(self.entity,))

        with create_backend("mujoco", self.plan, {"executor": "exact", "threads": 1}) as backend:
            layout = backend.layout.entities[self.entity.name]
            self.joints = {joint.name: joint for joint in layout.joints}
            ranges = backend.get_constant(Constant.JOINT_RANGE)[0]
            efforts = backend.get_constant(Constant.EFFORT_RANGE)[0, :, 1]
            self.nominal = {term: backend.get_reset_term_default(term)[0] for term in ResetTerm}
        if not self.joints:
            raise ConfigError(f"{model} has no hinge or slide; name the robot's file")
        carriers = {geom.body for geom in layout.geoms}
        self.solid = tuple(body.name for body in layout.bodies if body.column in carriers)
        self.limits = {name: ranges[joint.column] for name, joint in self.joints.items()}
        self.drives = {
            each.joint: ActuatorPlan(
                (each.joint,),
                each.kind,
                stiffness=self.nominal[ResetTerm.ACTUATOR_STIFFNESS][each.column],
                damping=self.nominal[ResetTerm.ACTUATOR_DAMPING][each.column],
                effort_limit=efforts[each.column] if np.isfinite(efforts[each.column]) else None,
                stall_effort=each.speed_limit and each.speed_limit[0],
                no_load_speed=each.speed_limit and each.speed_limit[1],
            )
            for each in layout.actuators
            if each.joint in self.joints and each.joint and each.kind != "other"
        }

    @cached_property
    def qpos(self) -> Floats:
        """The task's default pose, or the one that `unilab init` would choose."""
        qpos, names = self.nominal[ResetTerm.QPOS].copy(), list(self.joints)
        pose = guess_robot(self.model).joint_pos if self._pose is None else self._pose
        for pattern, value in pose.items():
            if not isinstance(value, tuple):
                for index in match_names([pattern], names, "joint", self.model.name):
                    qpos[self.joints[names[index]].qpos] = value
        return qpos

    def values(self, names: Sequence[str]) -> Floats:
        """A row for each of `JOINT_TERMS`, as the file and the task have them."""
        dofs = [self.joints[name].dof for name in names]
        return np.array([self.nominal[term][dofs] for term in JOINT_TERMS.values()])
