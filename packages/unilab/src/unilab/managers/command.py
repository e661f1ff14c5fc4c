"""Commands: what each env is asked to do, drawn anew at every reset and, if set, at intervals."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TypeVar

from torch import Tensor

from unilab.base.env_config import CommandCfg
from unilab.base.errors import ConfigError
from unilab.managers.env import Env
from unilab.managers.term import Manager, Term, TermSpec
from unilab.managers.timer import Timer
from unisim import Marker, closest


class CommandTerm(Term, ABC):
    """Attributes:
    value: the command as the policy sees it, (num_envs, size).
    limits: the name and range of each column of `value`, if the viewer may steer it.
    """

    value: Tensor
    limits: Mapping[str, tuple[float, float]] = {}

    @abstractmethod
    def resample(self, env: Env, mask: Tensor) -> None:
        """Draw a new command for the envs in `mask`. At a reset this comes before the commit."""

    def advance(self, env: Env) -> None:
        """Called once a step, after the rewards."""

    def _follow(self, env: Env) -> None:
        """Called once all commands have their new values, for one that depends on another."""

    def mirrors(self) -> list[Callable[[], None]]:
        """For `algo.symmetry`: the ways in which it might mirror, of which the rewards pick one.

        Each gives the second half of the envs the mirror images of the first half's commands.
        """
        return []

    def markers(self, env: Env, env_id: int) -> list[Marker]:
        """How a video or the viewer shows the command."""
        return []


T = TypeVar("T")


def is_switched_off(env: Env, command: str) -> bool:
    """A task may set an inherited command to null, and keep the terms that follow it."""
    return command in env.cfg.commands and env.cfg.commands[command] is None


class CommandManager(Manager[CommandCfg]):
    terms: dict[str, CommandTerm]

    def __init__(self, env: Env, specs: Mapping[str, TermSpec[CommandCfg]]) -> None:
        super().__init__(env, specs)
        self._held: dict[str, Tensor] = {}
        self._timers = {
            name: Timer(env, spec.key, spec.cfg.resample_s)
            for name, spec in specs.items()
            if spec.cfg.resample_s is not None
        }

    def __getitem__(self, name: str) -> CommandTerm:
        try:
            return self.terms[name]
        except KeyError:
            raise ConfigError(
                f"there is no command {name!r}; {closest(name, self.terms)}"
            ) from None

    def of_type(self, name: str, kind: type[T]) -> T:
        term = self[name]
        if not isinstance(term, kind):
            raise ConfigError(f"command {name!r} is a {type(term).__name__}, not a {kind.__name__}")
        return term

    def hold(self, values: Mapping[str, Tensor]) -> None:
        """Keep these commands at these values, over resets too. Others are drawn as usual."""
        self._held = dict(values)
        self._impose()

    def advance(self) -> None:
        for name, term in self.terms.items():
            term.advance(self.env)
            if name in self._timers and (due := self._timers[name].tick()) is not None:
                term.resample(self.env, due)
        self._impose()

    def resample(self, mask: Tensor) -> None:
        for term in self.terms.values():
            term.resample(self.env, mask)
        for timer in self._timers.values():
            timer.restart(mask)
        self._impose()

    def _impose(self) -> None:
        for name, value in self._held.items():
            self[name].value.copy_(value)
        for name, term in self.terms.items():
            if name not in self._held:
                term._follow(self.env)
