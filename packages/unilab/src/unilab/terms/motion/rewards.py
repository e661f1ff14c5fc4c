"""The reward for following a clip."""

from torch import Tensor

from unilab.base.schema import Positive
from unilab.managers.env import Env
from unilab.terms.motion.commands import Motion
from unilab.terms.motion.errors import Quantity


def track_motion(env: Env, quantity: Quantity, std: Positive, command: str = "motion") -> Tensor:
    """exp(-error² / std²) against the clip, with the mean of error² over the tracked bodies.

    `quantity` is anchor_position, anchor_rotation, body_position, body_rotation,
    body_linear_velocity or body_angular_velocity. The bodies' poses are compared once the clip has
    been moved over the ground to the anchor's place and heading.
    """
    return (env.commands.of_type(command, Motion).errors().squares[quantity] * (-1 / std**2)).exp()
