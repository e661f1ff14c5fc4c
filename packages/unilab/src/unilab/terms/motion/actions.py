"""The action that corrects a clip."""

import torch
from torch import Tensor

from unilab.base.schema import ALL, Names, NonNegative
from unilab.base.tensors import as_index, columns
from unilab.managers.action import ActionTerm, driven
from unilab.managers.env import Env
from unilab.terms.motion.commands import Motion


class MotionJointPosition(ActionTerm):
    """Target = the clip's angle + lead_s * its speed + scale * action, for every servo.

    The action has a number for each of `joints`; the other servos just play the clip. A `lead_s`
    of damping / stiffness makes up for a servo's lag.
    """

    def __init__(
        self,
        env: Env,
        joints: Names = ALL,
        scale: float = 1.0,
        lead_s: NonNegative = 0.0,
        command: str = "motion",
    ) -> None:
        self._motion = env.commands.of_type(command, Motion)
        robot = self._motion.robot
        learned, _ = driven(robot, joints, "position")
        servos = [a for a in robot.actuators_of(ALL) if a.kind == "position"]
        self.actuators = list(dict.fromkeys([*learned, *servos]))
        self.dim, self._scale, self._lead_s = len(learned), scale, lead_s
        places = [robot.joint_names.index(actuator.joint) for actuator in self.actuators]
        self._ids = as_index(places, env.device)

    def __call__(self, env: Env, action: Tensor) -> Tensor:
        pos, vel = self._motion.value.chunk(2, dim=1)
        target = torch.add(pos - self._motion.robot.encoder_bias, vel, alpha=self._lead_s)
        target = columns(target, self._ids)
        target[:, : self.dim].add_(action, alpha=self._scale)
        return target
