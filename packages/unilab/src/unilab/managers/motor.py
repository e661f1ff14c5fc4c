"""Users' own models of motors, which turn a control into a torque before every physics step.

The backend sees such an actuator as a plain torque source, and is stepped one substep at a time.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from unilab.base.env_config import TermCfg
from unilab.base.errors import ConfigError
from unilab.base.parameters import blaming
from unilab.base.tensors import as_index
from unilab.managers.env import Env
from unilab.managers.term import Manager, TermSpec


class MotorManager(Manager[TermCfg]):
    """`specs` are by "entity/group". A class is made with the env and its joints' names."""

    def __init__(self, env: Env, specs: Mapping[str, TermSpec[TermCfg]]) -> None:
        self._drives, joints = [], {}
        for name in specs:
            entity, _, group = name.partition("/")
            robot = env.scene[entity]
            actuators = robot.modelled[group]
            joints[name] = (tuple(actuator.joint for actuator in actuators),)
            places = as_index([robot.joint_names.index(a.joint) for a in actuators], env.device)
            self._drives.append(
                (robot, as_index([a.column for a in actuators], env.device), places)
            )
        super().__init__(env, specs, joints)
        for (name, term), (robot, _, places) in zip(self.terms.items(), self._drives, strict=True):
            with blaming(specs[name].key), torch.no_grad():
                pos = robot.joint_pos[:, places]
                torque = term(env, pos.clone(), pos, robot.joint_vel[:, places])
                if not isinstance(torque, Tensor) or torque.shape != pos.shape:
                    raise ConfigError(
                        f"it must return a tensor of shape (num_envs, {pos.shape[1]})"
                    )

    def simulate(self, control: Tensor) -> None:
        """Take the physics through one step of the env."""
        if not self.terms:
            self.env.bridge.step(control)
            return
        applied = control.clone()
        for _ in range(self.env.cfg.substeps):
            for term, (robot, columns, places) in zip(
                self.terms.values(), self._drives, strict=True
            ):
                pos, vel = robot.joint_pos[:, places], robot.joint_vel[:, places]
                applied[:, columns] = term(self.env, control[:, columns], pos, vel)
            self.env.bridge.step(applied)
