"""Learners, which see an env only through `VecEnv`. These names are for a learner of your own."""

from unilab.rl.env import EnvShape, VecEnv
from unilab.rl.learner import Learner, LearnerCfg, LearnerSetup
from unilab.rl.networks import Network

__all__ = ["EnvShape", "Learner", "LearnerCfg", "LearnerSetup", "Network", "VecEnv"]
