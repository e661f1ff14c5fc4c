"""The curriculum of pose goals."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from unilab.base.schema import Count, Positive, Share
from unilab.managers.env import Env
from unilab.managers.term import Term
from unilab.terms.objects.commands import PoseGoal


class TightenGoals(Term):
    """A `pose_goal` starts with its tolerances times `looseness`, and its turns times `reach`.

    Both factors go to 1 as the level goes from 0 to 1. When every env has ended an episode, the
    level has risen by `step` if all reached `goals` goals, and fallen by that if none did.
    """

    def __init__(
        self,
        env: Env,
        looseness: Annotated[float, Field(ge=1)] = 3.0,
        reach: Share = 1.0,
        goals: Count = 1,
        step: Positive = 0.1,
        command: str = "goal",
    ) -> None:
        self._goal = env.commands.of_type(command, PoseGoal)
        self._looseness, self._reach, self._goals, self._step = looseness, reach, goals, step
        self._level = env.keep("level", torch.zeros(()))
        self._goal.looseness = env.keep("looseness", torch.ones(()))
        self._goal.reach = env.keep("reach", torch.ones(())) if reach < 1 else None

    def __call__(self, env: Env, ended: Tensor) -> Tensor:
        verdicts = torch.where(self._goal.count >= self._goals, 1.0, -1.0) * ended
        ease = 1 - self._level.add_(verdicts.mean(), alpha=self._step).clamp_(0, 1)
        self._goal.looseness.copy_(1 + ease * (self._looseness - 1))
        if self._goal.reach is not None:
            self._goal.reach.copy_(1 + ease * (self._reach - 1))
        return self._level
