"""A user's `nn.Module`, named in the config as a term is, as the body of one of our networks."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from unilab.base.errors import ConfigError
from unilab.base.parameters import blaming, checked_parameters
from unilab.base.schema import Cfg, Count, Names
from unilab.base.user_code import import_named

Width = Annotated[Count, Field(le=16_384)]


@contextmanager
def drawing_from(rng: torch.Generator) -> Iterator[None]:
    """Modules that are made inside get their weights from `rng`, and leave torch's own alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(torch.randint(2**62, (), generator=rng)))
        yield


class NetworkCfg(Cfg):
    func: str | None = None  #: The import path of an `nn.Module`; by default it is our MLP
    params: dict[str, Any] = {}  #: Its arguments, after `inputs` and `outputs`
    #: The observation groups that it reads. By default the actor's is `actor`, and the critic's
    #: `critic` if there is one, or else the actor's
    groups: Names = ()
    #: The groups that are images, each with its rows and columns. A convolutional encoder turns
    #: each into `features`, and takes a history as channels
    images: dict[str, tuple[Count, Count]] = {}
    channels: Annotated[tuple[Width, ...], Field(max_length=8)] = (8, 16)  #: Of its convolutions
    features: Width = 32  #: Its outputs

    @model_validator(mode="after")
    def _is_whole(self) -> "NetworkCfg":
        if self.params and not self.func:
            raise ValueError("`params` are for the module that `func` names; set that too")
        if len(set(self.groups)) < len(self.groups):
            raise ValueError("a group is named twice; name each once")
        return self

    def find(self, key: str) -> tuple[Any, dict[str, Any]]:
        """The module's class, and its checked parameters."""
        with blaming(key):
            if "." not in (path := (self.func or "").replace(":", ".")):
                raise ConfigError(f"{path!r} is no import path; write it like my_networks.Encoder")
            factory = import_named(path)
        return factory, checked_parameters(factory, ("inputs", "outputs"), self.params, key)

    def build(
        self, key: str, inputs: Mapping[str, int], outputs: int, rng: torch.Generator
    ) -> nn.Module:
        """Its weights are drawn from `rng`, and it is tried, so that a mistake shows now."""
        factory, parameters = self.find(key)
        with blaming(key), drawing_from(rng):
            module = factory(dict(inputs), outputs, **parameters)
            if not isinstance(module, nn.Module):
                raise ConfigError(f"it must make an nn.Module, not a {type(module).__name__}")
            body = _ByGroup(module, inputs)
            if (shape := tuple(body(torch.zeros(3, sum(inputs.values()))).shape)) != (3, outputs):
                raise ConfigError(
                    f"for 3 samples it must return the shape {3, outputs}, not {shape}"
                )
        return body


class _ByGroup(nn.Module):
    """Hands a module its groups by name, with one batch axis.

    The module stays in `eval` mode: a policy must give the same action when it is updated as when
    it acted, which dropout and batch statistics would undo.
    """

    def __init__(self, module: nn.Module, inputs: Mapping[str, int]) -> None:
        super().__init__()
        self.module, self._inputs = module.eval(), dict(inputs)

    def forward(self, joined: Tensor) -> Tensor:
        rows = joined if joined.ndim == 2 else joined.reshape(-1, joined.shape[-1])
        groups = rows.split(list(self._inputs.values()), dim=1)
        output: Tensor = self.module(dict(zip(self._inputs, groups, strict=True)))
        return output if joined.ndim == 2 else output.reshape(*joined.shape[:-1], -1)
