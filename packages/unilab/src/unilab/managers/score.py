"""What a score is. An evaluation runs one episode in each env, and scores watch the simulation."""

from abc import ABC, abstractmethod

from torch import Tensor

from unilab.managers.env import Env
from unilab.managers.term import Term


class ScoreTerm(Term, ABC):
    @abstractmethod
    def update(self, env: Env, running: Tensor) -> None:
        """Look at one step, before any reset. `running` masks the envs still in their episode."""

    @abstractmethod
    def result(self, envs: Tensor) -> float:
        """The score over the episodes of the envs with these ids."""
