"""Says why a fact differs, or that nothing does. A cause must account for the very value found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from unisim._fidelity.facts import PRESENCE, Fact, are_alike
from unisim._fidelity.view import View
from unisim._formats.sources import is_urdf, read_xml
from unisim._formats.urdf import is_possible, read_inertia
from unisim._formats.urdf_tree import LOCKED_PLAY
from unisim._geometry.meshes import Array
from unisim._geometry.sites import OBJECT_SITES
from unisim._scene.drives import Drive, planned_drives
from unisim._scene.layout import describe_actuator
from unisim._scene.options import chosen_options
from unisim._scene.servos import moved_joints
from unisim.plan import GROUND, EntityPlan, ScenePlan
from unisim.reports import Verdict

Cause = tuple[Verdict, str]

_MASS = ("body_mass", "body_ipos", "inertia")
_LIMITS = ("jnt_range", "jnt_limited")
_CAP = ("jnt_actfrcrange", "jnt_actfrclimited")
_SERVOS: Cause = ("asked", "the task's actuators replace the file's")


@dataclass(frozen=True)
class Causes:
    """`spec` is the file's, and `options` are those that other entities' files state."""

    plan: ScenePlan
    entity: EntityPlan
    source: Path
    spec: mujoco.MjSpec
    file: View
    scene: View
    options: Sequence[Mapping[str, Any]]

    def of(self, fact: Fact, before: Any, after: Any) -> Cause | None:
        """`before` or `after` is None where the file or the scene has no such thing."""
        of_kind = {
            "option": self._option,
            "bodies": self._collision,
            "pair": self._collision,
            "geom": self._geom,
            "joint": self._joint,
            "actuator": self._actuator,
        }.get(fact.kind, self._other)
        return of_kind(fact, before, after) or (
            self._urdf(fact, before, after) if self._is_urdf else None
        )

    @cached_property
    def planned(self) -> dict[str, Drive]:
        model, joints = self.file.model, self.file.ids["joint"]
        names = [name for name, joint in joints.items() if (model.dof_jntid == joint).sum() == 1]
        return dict(planned_drives(self.entity, names, []))

    def obeys_plan(self, joint: str) -> bool:
        """Whether the scene's actuator has the plan's values, and else the file's."""
        plan, new = self.planned[joint], _Drive.on(self.scene, joint)
        old = _Drive.on(self.file, joint)
        kept = old.gains if old.kind == plan.kind else (0.0, 0.0)
        gains = [
            a if b is None else b for a, b in zip(kept, (plan.stiffness, plan.damping), strict=True)
        ]
        effort = old.effort if plan.effort_limit is None else plan.effort_limit * _BOTH_WAYS
        effort = effort.clip(*old.cap)
        if plan.no_load_speed is not None:
            effort = effort.clip(*(plan.stall_effort or plan.effort_limit or 0) * _BOTH_WAYS)
        return (
            new.kind == plan.kind
            and (
                are_alike(gains, new.gains)
                or (
                    self._has_new_armature
                    and plan.damping is None
                    and are_alike(gains[0], new.gains[0])
                )
            )
            and are_alike(effort, new.effort.clip(*new.cap))
        )

    @cached_property
    def _has_new_armature(self) -> bool:
        """Which changes the damping of a servo that states it as a ratio."""
        has_ratios = any(actuator.biasprm[2] > 0 for actuator in self.spec.actuators)
        return has_ratios and any(plan.armature is not None for plan in self.planned.values())

    @cached_property
    def _is_urdf(self) -> bool:
        return is_urdf(self.source)

    def _option(self, fact: Fact, before: Any, after: Any) -> Cause | None:
        if are_alike(chosen_options(self.plan.physics).get(fact.part), after):
            return "asked", "the task's physics sets it"
        if any(are_alike(stated.get(fact.part), after) for stated in self.options):
            return "known", "a scene has one value, and takes it from another entity's file"
        if fact.part == "enableflags" and before ^ after == int(mujoco.mjtEnableBit.mjENBL_SLEEP):
            return "known", "a batch cannot let bodies sleep"
        return None

    def _collision(self, fact: Fact, before: Any, after: Any) -> Cause | None:
        names = fact.part.split(" with ")
        if GROUND in names and before is None:
            return "asked", "the task's ground replaces the file's floor"
        if self.entity.fit_primitives:
            return "asked", "the task has fit_primitives"
        if after is None and GROUND not in names:
            if not self.entity.self_collision:
                return "asked", "the task has self_collision: false"
            if fact.kind == "bodies" and self._is_base_and_neighbour(names):
                return "known", "a link does not collide with its fixed base, where it would jam"
        return None

    def _is_base_and_neighbour(self, names: list[str]) -> bool:
        model, bodies = self.file.model, self.file.ids["body"]
        if not (
            (self._is_urdf or self.entity.base in ("fixed", "mocap"))
            and bodies.keys() >= set(names)
        ):
            return False
        base, link = sorted(model.body_weldid[[bodies[name] for name in names]])
        is_still = base == 0 or model.body_mocapid[base] >= 0
        return bool(is_still and model.body_weldid[model.body_parentid[link]] == base)

    def _geom(self, fact: Fact, before: Any, after: Any) -> Cause | None:
        if fact.part == GROUND:
            return "asked", "the task's ground replaces the file's floor"
        if self.entity.hard and fact.quantity in ("geom_solref", "geom_solimp", "geom_priority"):
            return "asked", "the task has hard: true"
        if self.entity.twisting and fact.quantity == "geom_condim" and after == 4:
            return "asked", "the task draws its torsional friction"
        return ("asked", "the task has fit_primitives") if self.entity.fit_primitives else None

    def _joint(self, fact: Fact, before: Any, after: Any) -> Cause | None:
        if (plan := self.planned.get(fact.part)) is None:
            return None
        if fact.quantity == "dof_armature" and are_alike([plan.armature or 0], after):
            return ("asked", "the task's actuators set it") if plan.armature is not None else None
        if plan.no_load_speed is not None:
            slope = (plan.stall_effort or plan.effort_limit or 0) / plan.no_load_speed
            if fact.quantity in _CAP or (
                fact.quantity == "dof_damping" and are_alike(before + slope, after)
            ):
                return "asked", "it is part of the task's no_load_speed"
        return None

    def _actuator(self, fact: Fact, before: Any, after: Any) -> Cause | None:
        view = self.scene if fact.part in self.scene.ids["actuator"] else self.file
        index = view.ids["actuator"][fact.part]
        joints = [view.joints[joint] for joint in moved_joints(view.model, index)]
        if view.model.actuator_trntype[index] == mujoco.mjtTrn.mjTRN_TENDON:
            if after is None and self.planned.keys() & joints:
                return _SERVOS
        elif joints and joints[0] in self.planned:
            lasting = fact.quantity in ("armature or damping", "joints")
            return (
                _SERVOS
                if not lasting and after is not None and self.obeys_plan(joints[0])
                else None
            )
        if self._has_new_armature and fact.quantity in ("actuator_biasprm", "force"):
            return "asked", "its dampratio follows the task's armature"
        return None

    def _other(self, fact: Fact, before: Any, after: Any) -> Cause | None:
        if fact.quantity == "mocap" and before:
            return "known", "a fixed scene is placed as a whole, unless its entity has `mocap`"
        if fact[::2] == ("site", PRESENCE) and before is None:
            is_an_imus = any(f"/{sensor.name}/" in fact.part for sensor in self.plan.sensors)
            if is_an_imus or fact.part in (*OBJECT_SITES, *(s.name for s in self.entity.sites)):
                return "asked", "terms and sensors need it, and it has no effect on the physics"
        if fact[::2] == ("sensor", PRESENCE) and after is None:
            model, sensor = self.file.model, self.file.ids["sensor"][fact.part]
            ends = zip(
                (model.sensor_objtype[sensor], model.sensor_reftype[sensor]),
                (model.sensor_objid[sensor], model.sensor_refid[sensor]),
                strict=True,
            )
            if any(
                k == mujoco.mjtObj.mjOBJ_GEOM and self.file.geoms.get(i) == GROUND for k, i in ends
            ):
                return "known", "it goes with the file's floor"
        return None

    def _urdf(self, fact: Fact, before: Any, after: Any) -> Cause | None:
        """Where MuJoCo reads a URDF otherwise than ROS does."""
        model, name = self.file.model, fact.part
        if fact.kind == "equality" and name.partition(" to ")[0] in self._mimics:
            return "known", "a <mimic> joint is geared stiffly to its leader"
        if fact.kind == "joint" and name in self.file.ids["joint"] and after is not None:
            joint = self.file.ids["joint"][name]
            ranges = dict.fromkeys(_LIMITS, model.jnt_range) | dict.fromkeys(
                _CAP, model.jnt_actfrcrange
            )
            if fact.quantity in ranges and not 0 < np.ptp(ranges[fact.quantity][joint]) < 1e9:
                return (
                    "known",
                    "MuJoCo drops or misreads limits that are equal, left out or infinite",
                )
            name = self.file.bodies[model.jnt_bodyid[joint]]
        if fact.kind == "geom" and name in self.file.ids["geom"]:
            name = self.file.bodies[model.geom_bodyid[self.file.ids["geom"][name]]]
        if name not in self.scene.ids["body"] or (body := self.spec.body(name)) is None:
            return None
        if fact.quantity in _MASS:
            if not body.explicitinertial or not body.mass:
                return (
                    "known",
                    "MuJoCo fills a link without mass with water; we only one that moves",
                )
            if fact.quantity == "inertia" and name in self._impossible_links:
                return "known", "no body can have the file's, so the nearest that one can is used"
        if fact.quantity in ("body_pos", "body_quat", "reference"):
            joints = self.scene.model.jnt_bodyid == self.scene.ids["body"][name]
            if any(
                0 < play < 3 * LOCKED_PLAY for play in np.ptp(self.scene.model.jnt_range[joints], 1)
            ):
                return "known", "a joint with equal limits is locked there"
        if fact.quantity in ("body_quat", "inertia", "shape") and name in self._turned_links:
            return "known", "MuJoCo does not read quat_xyzw"
        return None

    @cached_property
    def _mimics(self) -> set[str]:
        return {joint.get("name") for joint in self._robot.findall("joint[mimic]")}

    @cached_property
    def _robot(self) -> Any:
        return read_xml(self.source)

    @cached_property
    def _impossible_links(self) -> set[str]:
        links = self._robot.findall("link[inertial]")
        return {link.get("name") for link in links if not is_possible(read_inertia(link))}

    @cached_property
    def _turned_links(self) -> set[str]:
        turned = [part for part in self._robot if part.find(".//origin[@quat_xyzw]") is not None]
        return {part.get("name") for part in turned if part.tag == "link"} | {
            child.get("link") for part in turned for child in part.findall("child")
        }


_BOTH_WAYS = np.array([-1.0, 1.0])


@dataclass(frozen=True)
class _Drive:
    """A joint's actuator. `effort` is what its own ranges allow, and `cap` the joint's."""

    kind: str | None
    gains: tuple[float, float]
    effort: Array
    cap: Array

    @classmethod
    def on(cls, view: View, name: str) -> "_Drive":
        model, joint, effort = view.model, view.ids["joint"][name], np.inf * _BOTH_WAYS
        cap = model.jnt_actfrcrange[joint] if model.jnt_actfrclimited[joint] else effort
        for index in view.ids["actuator"].values():
            actuator = model.actuator(index)
            if actuator.trntype == mujoco.mjtTrn.mjTRN_JOINT and actuator.trnid[0] == joint:
                kind = describe_actuator("", model, index).kind
                if actuator.forcelimited:
                    effort = actuator.forcerange
                if actuator.ctrllimited and kind == "torque":
                    effort = effort.clip(*actuator.ctrlrange)
                stiffness, damping = -actuator.biasprm[1:3] * (kind != "torque")
                return cls(kind, (stiffness, damping), np.sort(effort * actuator.gear[0]), cap)
        return cls(None, (0.0, 0.0), effort, cap)
