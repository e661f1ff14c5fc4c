"""Builds each group's observation: its terms side by side, with delay, noise, scale and history.

Noise is drawn, and delays and history move on, once a step, in `advance`. Reading changes nothing.
A term may be called twice in a step, before and after a reset, so it must not change any state.
"""

import ctypes
from collections.abc import Callable, Mapping
from math import inf

import torch
from torch import Tensor

from unilab.base.env_config import ObservationCfg
from unilab.base.errors import ConfigError
from unilab.base.kernel import address, kernel_for, rows
from unilab.base.parameters import blaming
from unilab.base.step import Observations
from unilab.base.tensors import assign, may_have
from unilab.managers.delay import DelayLine
from unilab.managers.env import Env
from unilab.managers.term import Manager, TermSpec, try_reading

GroupSpecs = Mapping[str, TermSpec[ObservationCfg]]


class ObservationManager(Manager[ObservationCfg]):
    """A term that several groups share has one key, and is computed once.

    Attributes:
        values: each term's, by its key, at the last `advance`. Some are live views.
    """

    def __init__(self, env: Env, groups: Mapping[str, GroupSpecs]) -> None:
        super().__init__(env, {spec.key: spec for g in groups.values() for spec in g.values()})
        self.group_specs = groups
        sizes = {key: self._check(key) for key in self.terms}
        self.term_sizes = {
            group: {name: sizes[spec.key] for name, spec in specs.items()}
            for group, specs in groups.items()
        }
        self._groups = {name: _Group(env, name, specs, sizes) for name, specs in groups.items()}
        self.dims = {name: group.read().shape[1] for name, group in self._groups.items()}

    def read(self) -> Observations:
        return {name: group.read() for name, group in self._groups.items()}

    def advance(self) -> None:
        self.values = self.compute_terms()
        for group in self._groups.values():
            group.advance(self.values)

    def refresh(self, changed: Tensor, restarted: Tensor) -> None:
        """Look again at the envs that a commit changed. A restarted env forgets its history."""
        values = self.compute_terms()
        for group in self._groups.values():
            group.refresh(values, changed, restarted)

    def compute_terms(self) -> dict[str, Tensor]:
        values = {key: term(self.env) for key, term in self.terms.items()}
        return {key: v if v.ndim == 2 else v.reshape(len(v), -1) for key, v in values.items()}

    def _check(self, key: str) -> int:
        with blaming(key):
            value = try_reading(self.terms[key], self.env)
            if not isinstance(value, Tensor) or value.shape[:1] != (self.env.num_envs,):
                found = tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__
                raise ConfigError(f"it must return a tensor of shape (num_envs, size), not {found}")
            if not value.numel():
                raise ConfigError("it has nothing to observe in this scene; remove it")
        return value.numel() // self.env.num_envs


class _Group:
    def __init__(self, env: Env, name: str, specs: GroupSpecs, sizes: Mapping[str, int]) -> None:
        self._env = env
        self._keys = [spec.key for spec in specs.values()]
        self._delays = {
            spec.key: DelayLine(env, spec.key, spec.cfg.delay_s, sizes[spec.key])
            for spec in specs.values()
            if spec.cfg.delay_s
        }
        columns = [spec.cfg for spec in specs.values() for _ in range(sizes[spec.key])]

        def per_column(setting: Callable[[ObservationCfg], float], idle: float) -> Tensor | None:
            values = [setting(cfg) for cfg in columns]
            return (
                None
                if set(values) == {idle}
                else torch.tensor(values, dtype=torch.float32, device=env.device)
            )

        self._half_width = per_column(lambda cfg: cfg.noise, 0.0)
        self._std = per_column(lambda cfg: cfg.noise_std, 0.0)
        self._low = per_column(lambda cfg: cfg.clip[0] if cfg.clip else -inf, -inf)
        self._high = per_column(lambda cfg: cfg.clip[1] if cfg.clip else inf, inf)
        self._scale = per_column(lambda cfg: cfg.scale, 1.0)
        self._most_bias = per_column(lambda cfg: cfg.bias, 0.0)
        if self._most_bias is not None:
            self._bias = env.buffer(f"{name}.bias", len(columns))
        noisy = any(each is not None for each in (self._half_width, self._std, self._most_bias))
        self._noise = env.buffer(f"{name}.noise", len(columns)) if noisy else None

        self._depth = max(cfg.history for cfg in columns)
        self._history = env.buffer(f"{name}.history", self._depth, len(columns))
        self._newest, self._sizes = self._history[:, -1], [sizes[key] for key in self._keys]
        order, start = list[int](), 0
        for spec in specs.values():
            for slot in range(self._depth - spec.cfg.history, self._depth):
                first = slot * len(columns) + start
                order += range(first, first + sizes[spec.key])
            start += sizes[spec.key]
        self._order = torch.tensor(order, device=env.device)

    def read(self) -> Tensor:
        if self._depth == 1:
            return self._newest.clone()
        return self._history.flatten(1).index_select(1, self._order)

    def advance(self, values: Mapping[str, Tensor]) -> None:
        for key, delay in self._delays.items():
            delay.push(values[key])
        if self._noise is not None:
            size = self._noise.shape[1]
            if self._half_width is None:
                self._noise.zero_()
            else:
                _draw_noise(self._noise, self._half_width, self._env.rng)
            if self._std is not None:
                self._noise.addcmul_(self._env.randn(size), self._std)
        if self._depth > 1:
            self._history.copy_(self._history.roll(-1, dims=1))
        self._observe(values, None)

    def refresh(self, values: Mapping[str, Tensor], changed: Tensor, restarted: Tensor) -> None:
        for key, delay in self._delays.items():
            delay.amend(changed, values[key])
            delay.restart(restarted, values[key])
        if (reach := self._most_bias) is not None and may_have(restarted):
            chosen = self._env.chosen(restarted)
            bias = chosen.uniform(self._env.rng, *[(-1.0, 1.0)] * len(reach)) * reach
            assign(self._bias, restarted, chosen.spread(bias))
        self._observe(values, changed)
        if self._depth > 1:
            assign(self._history, restarted, self._newest[:, None].clone())

    def _observe(self, values: Mapping[str, Tensor], mask: Tensor | None) -> None:
        """Write the newest row of these envs, or of all."""
        seen = [self._delays[k].read() if k in self._delays else values[k] for k in self._keys]
        noise = self._noise
        if noise is not None and self._most_bias is not None:
            noise = noise + self._bias
        count, settings = self._env.num_envs, (noise, self._low, self._high, self._scale)
        fits = all(part.shape == (count, n) for part, n in zip(seen, self._sizes, strict=True))
        if fits and (library := kernel_for(self._newest, *seen)):
            table = [number for part in seen for number in (*rows(part), part.shape[1])]
            pointers = map(address, (*settings, mask))
            parts = (ctypes.c_int64 * len(table))(*table)
            library.ul_observe(parts, len(seen), *pointers, count, *rows(self._newest))
            return
        row = torch.cat(seen, dim=1).float()
        if noise is not None:
            row += noise
        if self._low is not None:
            row.clamp_(self._low, self._high)
        if self._scale is not None:
            row *= self._scale
        if mask is None:
            self._newest.copy_(row)
        else:
            assign(self._newest, mask, row)


def _draw_noise(noise: Tensor, half_width: Tensor, rng: torch.Generator) -> None:
    """Uniform, in 65,536 steps. Four come from one of the generator's draws, which are slow."""
    bits = noise.new_empty((noise.numel() + 3) // 4, dtype=torch.int64)
    bits.random_(-(2**63), None, generator=rng)
    if library := kernel_for(noise):
        library.ul_noise(bits.data_ptr(), half_width.data_ptr(), *noise.shape, noise.data_ptr())
    else:
        steps = bits.view(torch.int16)[: noise.numel()].view(noise.shape)
        torch.mul(steps.float().add_(0.5).mul_(2**-15), half_width, out=noise)
