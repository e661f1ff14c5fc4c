"""One model file, compiled alone and posed, with what both reports and guesses ask of it."""

from pathlib import Path

import mujoco
import numpy as np

from unisim._diagnostics import diagnosing
from unisim._geometry.collisions import colliding
from unisim._geometry.fitting import outline
from unisim._geometry.meshes import Array
from unisim._scene.entities import prepare_entity, root_body
from unisim._scene.layout import describe_actuator, find_followers
from unisim._scene.servos import SCALAR_JOINTS
from unisim.plan import ActuatorPlan, Base, EntityPlan, GroundPlan, PhysicsOptions, ScenePlan
from unisim.registry import create_backend

_OVERLAP_M = 1e-3


class Robot:
    """Joints and bodies are MuJoCo's ids. A pose is a value for each joint, of any kind.

    Attributes:
        joints: the hinges and slides.
        limits: (joints of any kind, 2), infinite where there is none.
        reference: the pose in which the file draws the robot.
        leaders: for a joint that follows another, that one, and its value from that one's.
    """

    def __init__(
        self,
        source: Path,
        base: Base | None,
        scenery: bool = True,
        actuators: tuple[ActuatorPlan, ...] = (),
        ground: GroundPlan | None = None,
    ) -> None:
        self.entity = EntityPlan("robot", source, actuators=actuators, base=base, scenery=scenery)
        self.notes: list[str] = []
        with diagnosing(f"cannot use {source}", []):
            plan = ScenePlan(1, (self.entity,), ground=ground)
            spec = prepare_entity(plan, self.entity, source, False, self.notes)
            self.model = model = spec.compile()
        self.data = mujoco.MjData(model)
        self.root: int = model.body(root_body(spec).name).id
        self.floats = bool((model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)).any())
        self.joints = [j for j in range(model.njnt) if model.jnt_type[j] in SCALAR_JOINTS]
        self.actuators = [describe_actuator("", model, index) for index in range(model.nu)]
        self.limits: Array = np.where(
            model.jnt_limited[:, None], model.jnt_range, [-np.inf, np.inf]
        )
        self.reference: Array = model.qpos0[model.jnt_qposadr]
        self.leaders = find_followers(model)
        is_bounded = (model.geom_rbound > 0) & (model.geom_type != mujoco.mjtGeom.mjGEOM_HFIELD)
        self.geoms: list[int] = np.flatnonzero(colliding(model) & is_bounded).tolist()
        self._outlines: dict[int, Array] = {}
        self.move_to(self.within_limits(self.reference))

    def name(self, joint: int) -> str:
        return str(self.model.joint(joint).name)

    def is_slide(self, joint: int) -> bool:
        return bool(self.model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE)

    def has_servo(self, joint: int, kind: str = "position") -> bool:
        """A position servo may be behind a gear."""
        return any(
            each.joint == self.name(joint)
            and (each.kind == kind or (kind == "position" and each.linkage))
            for each in self.actuators
        )

    def stiffness(self, joint: int) -> float:
        """Of the file's own servo, at the joint."""
        (column,) = (each.column for each in self.actuators if each.joint == self.name(joint))
        actuator = self.model.actuator(column)
        return float(-actuator.biasprm[1] * actuator.gear[0] ** 2)

    def within_limits(self, pose: Array) -> Array:
        """`pose`, clipped, with each following joint where its leader puts it."""
        pose = pose.clip(*self.limits.T)
        for joint, (leader, polynomial) in self.leaders.items():
            pose[joint] = np.clip(polynomial(pose[leader]), *self.limits[joint])
        return pose

    def move_to(self, pose: Array) -> None:
        self.data.qpos[self.model.jnt_qposadr[self.joints]] = pose[self.joints]
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)

    def chain(self, body: int) -> list[int]:
        """The hinges and slides that move `body`, from the root outwards."""
        bodies = [body]
        while bodies[-1]:
            bodies.append(self.model.body_parentid[bodies[-1]])
        return [joint for joint in self.joints if self.model.jnt_bodyid[joint] in bodies]

    def points(self, geom: int) -> Array:
        """Points on a geom's surface, in the world."""
        if geom not in self._outlines:
            self._outlines[geom] = outline(self.model, geom)
        return self.in_world(self.model.geom_bodyid[geom], self._outlines[geom])

    def in_world(self, body: int, points: Array) -> Array:
        return np.asarray(points @ self.data.xmat[body].reshape(3, 3).T + self.data.xpos[body])

    def in_body(self, body: int, points: Array) -> Array:
        return np.asarray((points - self.data.xpos[body]) @ self.data.xmat[body].reshape(3, 3))

    def effort_limit(self, joint: int) -> float | None:
        """The tightest of the joint's own cap and its actuators' ranges."""
        model = self.model
        ranges = [model.jnt_actfrcrange[joint]] if model.jnt_actfrclimited[joint] else []
        for each in (each for each in self.actuators if each.joint == self.name(joint)):
            actuator = model.actuator(each.column)
            if actuator.forcelimited[0]:
                ranges.append(actuator.forcerange * actuator.gear[0])
            if actuator.ctrllimited[0] and each.kind == "torque":
                ranges.append(actuator.ctrlrange * actuator.gear[0])
        return min((float(np.abs(bounds).max()) for bounds in ranges), default=None)

    def overlaps(self) -> list[str]:
        """The pairs of its bodies that collide, and lie inside each other in the present pose."""
        model = self.model
        with diagnosing("its contacts", []):
            mujoco.mj_collision(model, self.data)
        contacts = self.data.contact
        pairs = model.geom_bodyid[contacts.geom[contacts.dist < -_OVERLAP_M]]
        own = [sorted(pair) for pair in pairs.tolist() if all(pair)]
        return list(dict.fromkeys(" with ".join(model.body(b).name for b in pair) for pair in own))

    def executor(self, entity: EntityPlan, physics: PhysicsOptions) -> tuple[str, str]:
        """The executor that it would get if set up so, on the ground if it floats, and why."""
        plan = ScenePlan(
            1, (entity,), physics=physics, ground=GroundPlan() if self.floats else None
        )
        with create_backend("mujoco", plan, {"threads": 1}) as backend:
            return backend.info.executor, backend.info.executor_reason.replace("'robot/", "'")
