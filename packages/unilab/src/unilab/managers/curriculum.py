"""Curricula: terms that make the task harder as training goes on.

A term is called at the end of every step with the mask of the episodes that have just ended, before
they are reset. It returns its present level, which is logged. Evaluation runs without curricula, so
the config states the final task and a term eases it.
"""

from collections.abc import Mapping

from torch import Tensor

from unilab.base.env_config import TermCfg
from unilab.base.parameters import blaming
from unilab.managers.env import Env
from unilab.managers.term import Manager, TermSpec


class CurriculumManager(Manager[TermCfg]):
    def __init__(self, env: Env, specs: Mapping[str, TermSpec[TermCfg]]) -> None:
        super().__init__(env, specs)
        self.levels: dict[str, Tensor | float] = {}

    def at_startup(self, everyone: Tensor) -> None:
        for name, term in self.terms.items():
            with blaming(self.specs[name].key):
                self.levels[name] = term(self.env, ~everyone)
                float(self.levels[name])

    def advance(self, ended: Tensor) -> None:
        self.levels = {name: term(self.env, ended) for name, term in self.terms.items()}
