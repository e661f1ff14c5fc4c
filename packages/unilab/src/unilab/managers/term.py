"""What a term is, and how a manager holds one.

A term is a plain function of the env and its parameters. One that keeps state is a subclass of
`Term`: it is made with the env and its parameters, and then called without the parameters.
"""

import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import FrameType
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from unilab.base.env_config import TermCfg
from unilab.base.errors import ConfigError
from unilab.managers.env import Env
from unisim import SimError, closest

C = TypeVar("C", bound=TermCfg, covariant=True)

_LIBRARIES = {"unilab", "torch", "numpy", *sys.stdlib_module_names}


class Term:
    """Keep per-env state in `env.buffer(...)`, so that checkpoints have it."""

    def reset(self, mask: Tensor) -> None:
        """Called once the envs in `mask` stand at the start of a new episode."""


@dataclass(frozen=True)
class TermSpec(Generic[C]):
    """A term of the config, found and checked. `key` is its place there, as "env.rewards.alive"."""

    key: str
    cfg: C
    func: Callable[..., Any]
    params: Mapping[str, Any]

    def build(self, env: Env) -> Any:
        """A class's instance, or a function with its parameters filled in."""
        if not isinstance(self.func, type):
            return partial(self.func, **self.params)
        with blaming(self.key), env.state.owned_by(self.key):
            return self.func(env, **self.params)


class Manager(Generic[C]):
    def __init__(self, env: Env, specs: Mapping[str, TermSpec[C]]) -> None:
        self.env = env
        self.specs = specs
        self.terms = {name: spec.build(env) for name, spec in specs.items()}
        self._stateful = [term for term in self.terms.values() if isinstance(term, Term)]

    def reset(self, mask: Tensor) -> None:
        for term in self._stateful:
            term.reset(mask)

    def check_one_value_per_env(self, flags: bool) -> None:
        """Call each term, so that a wrong name or shape is found before the first step."""
        for name, term in self.terms.items():
            with blaming(self.specs[name].key):
                value = try_reading(term, self.env)
                wanted = f"a {'bool ' if flags else ''}tensor of shape (num_envs,)"
                if not isinstance(value, Tensor):
                    raise ConfigError(f"it must return {wanted}, not {type(value).__name__}")
                if value.shape != (self.env.num_envs,) or (flags and value.dtype != torch.bool):
                    raise ConfigError(
                        f"it must return {wanted}, not {value.dtype} of shape {tuple(value.shape)}"
                    )


def try_reading(term: Callable[[Env], Any], env: Env) -> Any:
    """A term's value. One that writes to what it reads would spoil all terms after it, unseen."""
    term(env)  # what it reads is made on first use
    shared = [*env.bridge.tensors(), env.actions.current, env.actions.previous]
    shared += [command.value for command in env.commands.terms.values()]
    shared += [entity.default_joint_pos for entity in env.scene.entities.values()]
    with read_only(shared, "write x = x - y for x -= y, or work on x.clone()"):
        return term(env)


@contextmanager
def read_only(tensors: list[Tensor], fix: str) -> Iterator[None]:
    versions = [(tensor, tensor._version) for tensor in tensors if not tensor.is_inference()]
    yield
    if any(tensor._version != version for tensor, version in versions):
        raise ConfigError(f"it changes a tensor of the env in place; {fix}")


@contextmanager
def blaming(key: str) -> Iterator[None]:
    """While building, turn whatever a term raises into a short error that names it."""
    try:
        yield
    except (ConfigError, SimError) as error:
        raise ConfigError(f"{key}: {error}") from error
    except Exception as error:
        frames = list(traceback.walk_tb(error.__traceback__))
        frame, line = ([each for each in frames if _is_the_users(each[0])] or frames)[-1]
        in_text = isinstance(error, SyntaxError) and f"{error.filename}:{error.lineno}"
        place = in_text or f"{frame.f_code.co_filename}:{line}"
        problem = f"{type(error).__name__}: {error}"
        if isinstance(error, AttributeError) and error.name:
            problem += f"; {closest(error.name, [n for n in dir(error.obj) if n[0] != '_'])}"
        raise ConfigError(f"{key} raised {problem}\n  at {place}") from error


def _is_the_users(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package not in _LIBRARIES and not frame.f_code.co_filename.startswith("<")
