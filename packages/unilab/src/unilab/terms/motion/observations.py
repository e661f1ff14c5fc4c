"""What a policy sees of the clip's frame that its next step is to reach."""

from torch import Tensor

from unilab.base.schema import ALL, Names
from unilab.base.tensors import columns
from unilab.managers.env import Env
from unilab.terms.motion.commands import Motion


def motion_anchor_pos_b(env: Env, command: str = "motion") -> Tensor:
    """The position of the clip's anchor, in the frame of the robot's."""
    return env.commands.of_type(command, Motion).anchor_b()[:, 0]


def motion_anchor_ori_b(env: Env, command: str = "motion") -> Tensor:
    """The x axis and then the y axis of the clip's anchor, in the frame of the robot's."""
    return env.commands.of_type(command, Motion).anchor_b()[:, 1:3].flatten(1)


def motion_anchor_vel_b(env: Env, command: str = "motion") -> Tensor:
    """The linear and angular velocity of the clip's anchor, in the frame of the robot's."""
    return env.commands.of_type(command, Motion).anchor_b()[:, 3:].flatten(1)


def motion_joint_error(
    env: Env, command: str = "motion", entity: str = "robot", joints: Names = ALL
) -> Tensor:
    """The clip's joint angles less the encoders' readings."""
    robot, wanted = env.scene[entity], env.commands.of_type(command, Motion).value.chunk(2, dim=1)
    return columns(wanted[0] - robot.joint_pos - robot.encoder_bias, robot.ids("joint", joints))
