"""What a term is, and how a manager holds one.

A term is a plain function of the env and its parameters. One that keeps state is a subclass of
`Term`: it is made with the env and its parameters, and then called without the parameters.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from unilab.base.env_config import TermCfg
from unilab.base.errors import ConfigError
from unilab.base.parameters import blaming
from unilab.managers.env import Env

C = TypeVar("C", bound=TermCfg, covariant=True)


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

    @property
    def portable_params(self) -> dict[str, Any]:
        """With each path as its name alone, since a run has copies."""
        return {key: v.name if isinstance(v, Path) else v for key, v in self.params.items()}

    def build(self, env: Env, *more: Any) -> Any:
        """A class's instance, or a function with its parameters filled in."""
        if not isinstance(self.func, type):
            return partial(self.func, **self.params)
        with blaming(self.key), env.state.owned_by(self.key):
            return self.func(env, *more, **self.params)


class Manager(Generic[C]):
    def __init__(
        self, env: Env, specs: Mapping[str, TermSpec[C]], more: Mapping[str, tuple[Any, ...]] = {}
    ) -> None:
        """`more` has further arguments for the terms that are classes."""
        self.env = env
        self.specs = specs
        self.terms = {name: spec.build(env, *more.get(name, ())) for name, spec in specs.items()}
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
    shared += [env.commands[name].value for name in env.commands.terms]
    shared += [entity.default_joint_pos for entity in env.scene.entities.values()]
    with read_only(shared, "write x = x - y for x -= y, or work on x.clone()"):
        return term(env)


@contextmanager
def read_only(tensors: list[Tensor], fix: str) -> Iterator[None]:
    versions = [(tensor, tensor._version) for tensor in tensors if not tensor.is_inference()]
    yield
    if any(tensor._version != version for tensor, version in versions):
        raise ConfigError(f"it changes a tensor of the env in place; {fix}")
