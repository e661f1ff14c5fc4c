"""When following a clip is over."""

import torch
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.schema import Names, Positive
from unilab.managers.env import Env
from unilab.managers.term import Term
from unilab.terms.motion.commands import Motion


def motion_ended(env: Env, command: str = "motion") -> Tensor:
    """The clip's last frame is reached. Give it `time_out: true`."""
    motion = env.commands.of_type(command, Motion)
    return motion.frame >= motion.last_frame


class MotionLost(Term):
    """One of `bodies` is more than `height` above or below where the clip has it."""

    def __init__(
        self, env: Env, bodies: Names, height: Positive = 0.25, command: str = "motion"
    ) -> None:
        self._motion = motion = env.commands.of_type(command, Motion)
        places = motion.robot.find("body", bodies)
        for place in places:
            if place not in motion.bodies:
                name = motion.robot.layout.bodies[place].name
                raise ConfigError(f"{name} is not tracked; add it to the command's bodies")
        self._ids = torch.tensor([motion.bodies.index(p) for p in places], device=env.device)
        self._height = height

    def __call__(self, env: Env) -> Tensor:
        return self._motion.errors().heights[self._ids].amax(0) > self._height
