"""How a randomization term draws a value, and what it does with it."""

from math import log
from typing import Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import model_validator
from torch import Tensor

from unilab.base.schema import Cfg

NORMAL_CUT = 3.0
"""Normal draws are clipped at this many standard deviations, so that their worst case is known."""


class Draw(Cfg):
    """Exactly one of `scale`, `add` and `set`."""

    scale: tuple[float, float] | None = None  #: Multiply the nominal value
    add: tuple[float, float] | None = None  #: Or add to it
    set: tuple[float, float] | None = None  #: Or replace it
    #: Over `[low, high]`; for `normal` the pair is `[mean, std]`, cut at three deviations
    distribution: Literal["uniform", "log_uniform", "normal"] = "uniform"
    shared: bool = False  #: All the chosen parts of an env get the same draw

    @model_validator(mode="after")
    def _is_one_sound_range(self) -> Self:
        if [self.scale, self.add, self.set].count(None) != 2:
            raise ValueError("give exactly one of scale, add and set (set the others to null)")
        first, second = self._pair
        if self.distribution == "normal":
            if second < 0:
                raise ValueError("a normal draw is [mean, std], and std cannot be negative")
        elif first > second:
            raise ValueError("a range is [low, high], with the low end first")
        elif self.distribution == "log_uniform" and first <= 0:
            raise ValueError("a log_uniform range must be above zero")
        return self

    @property
    def _pair(self) -> tuple[float, float]:
        return self.scale or self.add or self.set or (0.0, 0.0)

    def sample(self, shape: tuple[int, ...], rng: torch.Generator, device: torch.device) -> Tensor:
        """Draws for (envs, parts, ...)."""
        first, second = self._pair
        values = torch.empty((shape[0], 1, *shape[2:]) if self.shared else shape, device=device)
        if self.distribution == "normal":
            noise = values.normal_(generator=rng).clamp_(-NORMAL_CUT, NORMAL_CUT)
            return noise.mul_(second).add_(first)
        if self.distribution == "log_uniform":
            return values.uniform_(log(first), log(second), generator=rng).exp_()
        return values.uniform_(first, second, generator=rng)

    def effect(self, sample: Tensor) -> tuple[Tensor | float, Tensor | float]:
        """(scale, offset), such that the new value is value * scale + offset."""
        if self.scale is not None:
            return sample, 0.0
        return (1.0 if self.add is not None else 0.0), sample

    def lowest(self, nominal: NDArray[np.float64]) -> NDArray[np.float64]:
        """The least that a value of `nominal`, itself not negative, can become."""
        first, second = self._pair
        least = first - NORMAL_CUT * second if self.distribution == "normal" else first
        if self.scale is not None:
            return nominal * least
        return nominal + least if self.add is not None else np.full_like(nominal, least)
