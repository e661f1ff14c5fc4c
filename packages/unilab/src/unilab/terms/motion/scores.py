"""How well a clip was followed."""

from torch import Tensor

from unilab.managers.env import Env
from unilab.managers.score import EpisodeMean, ScoreTerm
from unilab.terms.motion.commands import Motion


class CompletionRate(ScoreTerm):
    """Share of episodes that went from a clip's first frame to its last without a termination."""

    def __init__(self, env: Env, command: str = "motion") -> None:
        motion = env.commands.of_type(command, Motion)
        self._steps, self._whole = env.buffer("steps"), (motion.lasts - motion.firsts)[motion.clip]

    def update(self, env: Env, running: Tensor) -> None:
        self._steps += running & ~env.terminations.terminated

    def result(self, envs: Tensor) -> float:
        return float((self._steps[envs] >= self._whole[envs]).float().mean())


class BodyPositionError(EpisodeMean):
    """Mean distance of the other tracked bodies from the clip's, relative to the anchor, m.

    The clip is moved to the anchor's position and turned to its heading.
    """

    def __init__(self, env: Env, command: str = "motion") -> None:
        super().__init__(env)
        self._motion = env.commands.of_type(command, Motion)

    def measure(self, env: Env) -> Tensor:
        return self._motion.errors().offsets[:, 1:].square().sum(0).sqrt().mean(0)


class AnchorPositionError(BodyPositionError):
    """Mean distance of the anchor from the clip's in the world, m: the drift."""

    def measure(self, env: Env) -> Tensor:
        return self._motion.errors().squares["anchor_position"].sqrt()
