"""What a policy's inputs and outputs mean, as plain data read off a live env.

Model values are nominal: no randomization shows. A limit that does not exist is None.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python
from torch import Tensor

from unilab.base.env_config import TermCfg, enabled
from unilab.config.tree import Tree
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unilab.envs.term_lookup import KINDS, find_env_terms
from unilab.managers.command import CommandTerm
from unilab.managers.term import TermSpec
from unilab.scene.entity import Entity
from unilab.terms.actions import JointPosition, JointTorque, JointVelocity
from unilab.terms.motion.commands import Motion
from unisim import Actuator, Constant, ResetTerm

FORMAT = 1


def describe(env: ManagerBasedRlEnv, groups: Sequence[str] = ("actor",)) -> Tree:
    """The first env's contract. `variants` holds the sections in which other variants differ."""
    first = _robot(env, 0)
    variants = {
        name: {key: section for key, section in _robot(env, row).items() if section != first[key]}
        for row, name in enumerate(env.variant_of_env or ())
    }
    rays = {n: s.model_dump() for n, s in enabled(env.cfg.scene.ray_sensors).items()}
    sites = {
        f"{owner}/{name}": site.model_dump()
        for owner, entity in enabled(env.cfg.scene.entities).items()
        for name, site in enabled(entity.sites).items()
    }
    return {
        "format": FORMAT,
        "control_hz": round(1 / env.step_dt, 9),
        "timestep_s": env.backend.layout.timestep_s,
        "substeps": env.cfg.substeps,
        "observations": _observations(env, groups),
        "commands": {
            name: _term("command", name, spec)
            | {"size": env.commands[name].value[0].numel(), "resample_s": spec.cfg.resample_s}
            | _clip(env.commands[name])
            for name, spec in env.commands.specs.items()
        },
        "sensors": {name: s.model_dump() for name, s in enabled(env.cfg.scene.sensors).items()},
        **({"ray_sensors": rays} if rays else {}),
        **({"sites": sites} if sites else {}),
        **first,
        "variant": next(iter(variants), None),
        "variants": {name: sections for name, sections in variants.items() if sections},
    }


def _term(kind: str, name: str, spec: TermSpec[TermCfg]) -> Tree:
    """A stock term has its short name, however the task spelt it. Any other has an import path."""
    stock = [short for short, func in KINDS[kind].stock.items() if func is spec.func]
    path = (spec.cfg.func or name).replace(":", ".")
    params = to_jsonable_python(spec.portable_params, fallback=repr, inf_nan_mode="null")
    return {"func": stock[0] if stock else path, "params": params}


def _clip(term: CommandTerm) -> Tree:
    """What a motion command plays, with a row for each control step. Many clips are only listed."""
    if not isinstance(term, Motion):
        return {}
    if len(term.clip_names) > 1:
        frames = (term.lasts - term.firsts + 1).tolist()
        return {"clips": dict(zip(term.clip_names, frames, strict=True))}
    joint_pos, joint_vel = term.clip_joints.chunk(2, dim=1)
    pos, quat, linear, angular = term.clip_bodies[:, 0].split([3, 4, 3, 3], dim=1)
    clip = {
        "joint_names": list(term.robot.joint_names),
        "joint_pos": _numbers(joint_pos),
        "joint_vel": _numbers(joint_vel),
        "root_pose_w": _numbers(term.clip_root[:, :7]),
        "anchor": term.robot.layout.bodies[term.bodies[0]].name,
        "anchor_pos_w": _numbers(pos),
        "anchor_quat_w": _numbers(quat),
        "anchor_lin_vel_w": _numbers(linear),
        "anchor_ang_vel_w": _numbers(angular),
    }
    return {"clip": clip}


def _observations(env: ManagerBasedRlEnv, groups: Sequence[str]) -> list[Tree]:
    terms, start = list[Tree](), 0
    specs = find_env_terms(env.cfg).observations
    for group, name, spec in ((g, *entry) for g in groups for entry in specs[g].items()):
        size = env.observer.term_sizes[group][name]
        term = {"name": name, "group": group, **_term("observation", name, spec)}
        term |= {"start": start, "size": size}
        term |= spec.cfg.model_dump(include={"clip", "scale", "history", "delay_s"})
        if term["func"] in KINDS["observation"].stock and "joints" in spec.params:
            robot = env.scene[spec.params["entity"]]
            places = robot.find("joint", spec.params["joints"])
            term["joint_names"] = [robot.joint_names[place] for place in places]
        terms.append(term)
        start += size * spec.cfg.history
    return terms


def _robot(env: ManagerBasedRlEnv, row: int) -> Tree:
    """The sections that can differ between variants."""
    actions, start = list[Tree](), 0
    for name, term in env.actions.terms.items():
        action = {"name": name, **_term("action", name, env.actions.specs[name])}
        action |= {"start": start, "size": term.dim, "actuators": _drives(env, term.actuators, row)}
        action["delay_s"] = env.actions.specs[name].cfg.delay_s
        if isinstance(term, JointPosition | JointTorque | JointVelocity):
            action |= {"scale": term.scale, "clip": term.clip}
        if isinstance(term, JointPosition):
            action["centre"], action["smoothing"] = _numbers(term.centre[row]), term.smoothing
            action["target_limits"] = term.limits and [
                _numbers(bound[row]) for bound in term.limits
            ]
            if term.to_control is not None:
                factor, offset = term.to_control
                action |= {
                    "control_scale": _numbers(factor),
                    "control_offset": _numbers(offset[row]),
                }
                places = np.arange(len(term.robot.joint_names))[term.joint_ids]
                action["joint_names"] = [term.robot.joint_names[place] for place in places]
        actions.append(action)
        start += term.dim
    entities = {
        name: _entity(env, entity, row)
        for name, entity in env.scene.entities.items()
        if entity.joint_names or entity.layout.actuators
    }
    return {"actions": actions, "entities": entities}


def _entity(env: ManagerBasedRlEnv, entity: Entity, row: int) -> Tree:
    driven = {actuator for term in env.actions.terms.values() for actuator in term.actuators}
    idle = [actuator for actuator in entity.layout.actuators if actuator not in driven]
    dofs = [joint.dof for joint in entity.layout.joints]
    return {
        "joint_names": list(entity.joint_names),
        "default_joint_pos": _numbers(entity.default_joint_pos[row]),
        "joint_limits": _numbers(entity.joint_limits[row].T),
        "armature": _numbers(env.bridge.table(ResetTerm.JOINT_ARMATURE)[row, dofs]),
        "idle_actuators": _drives(env, idle, row),
        "motor_models": [
            _term("motor", "model", env.motors.specs[f"{entity.name}/{group}"])
            | {"joint_names": [actuator.joint for actuator in actuators]}
            for group, actuators in entity.modelled.items()
        ],
    }


def _drives(env: ManagerBasedRlEnv, actuators: Sequence[Actuator], row: int) -> Tree:
    """Lists in the order of `actuators`, which need not be the model's."""
    columns = [actuator.column for actuator in actuators]
    owner = {a: name for name, e in env.scene.entities.items() for a in e.layout.actuators}

    def values(name: ResetTerm | Constant) -> Any:
        return _numbers(env.bridge.table(name)[row, columns].movedim(0, -1))

    return {
        "names": [actuator.name for actuator in actuators],
        "entities": [owner[actuator] for actuator in actuators],
        "joint_names": [actuator.joint for actuator in actuators],
        "kinds": [actuator.kind for actuator in actuators],
        "stiffness": values(ResetTerm.ACTUATOR_STIFFNESS),
        "damping": values(ResetTerm.ACTUATOR_DAMPING),
        "gear": values(Constant.ACTUATOR_GEAR),
        "control_limits": values(Constant.CONTROL_RANGE),
        "effort_limits": values(Constant.EFFORT_RANGE),
        "stall_effort": [a.speed_limit and a.speed_limit[0] for a in actuators],
        "no_load_speed": [a.speed_limit and round(a.speed_limit[1], 9) for a in actuators],
        "filter_s": [actuator.filter_s for actuator in actuators],
        "delay_s": [actuator.delay_s for actuator in actuators],
        "linkages": [actuator.linkage and asdict(actuator.linkage) for actuator in actuators],
    }


def _numbers(values: Tensor) -> Any:
    """Nested lists of the shortest decimals that give these float32 values back."""
    if values.ndim > 1:
        return [_numbers(row) for row in values]
    return [float(str(v)) + 0.0 if np.isfinite(v) else None for v in values.cpu().numpy()]
