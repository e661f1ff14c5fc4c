"""Working on some envs without a host sync: masks for id lists, and slices for gathers."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

from unilab.base.kernel import kernel_for, rows

Index = slice | Tensor


def assign(target: Tensor, mask: Tensor, values: Tensor | float) -> None:
    """Set the rows of `target` where `mask` (num_envs,) is true, from a value for every env."""
    if _assign_in_kernel(target, mask, values):
        return
    if mask.is_cpu and target.ndim > 1:  # few rows are set, and here listing them stalls nothing
        ids = mask.nonzero().view(-1)
        if isinstance(values, Tensor):
            target.index_copy_(0, ids, values.expand_as(target).index_select(0, ids).to(target))
        else:
            target.index_fill_(0, ids, values)
        return
    chosen = mask.view(-1, *[1] * (target.ndim - 1))
    if isinstance(values, Tensor):
        target.copy_(torch.where(chosen, values, target))
    else:
        target.masked_fill_(chosen, values)


def _assign_in_kernel(target: Tensor, mask: Tensor, values: Tensor | float) -> bool:
    tensors = (target, values) if isinstance(values, Tensor) else (target,)
    is_flat = mask.dtype is torch.bool and mask.is_cpu and mask.stride() == (1,)
    if not (is_flat and 0 < target.ndim < 3 and (library := kernel_for(*tensors))):
        return False
    count, size = (*target.shape, 1)[:2]
    if mask.shape[0] != count:
        return False
    source: tuple[int, ...] = (0, 0, 0)
    if isinstance(values, Tensor):
        if values.untyped_storage().data_ptr() == target.untyped_storage().data_ptr():
            return False  # they may overlap
        source, values = (*rows(values.expand_as(target)), 0)[:3], 0.0
    library.ul_assign(*(*rows(target), 0)[:3], *source, values, mask.data_ptr(), count, size)
    torch.autograd.graph.increment_version(target)
    return True


class Chosen:
    """The envs of a mask, for work that only they need. Off the CPU that is all, for no stall."""

    def __init__(self, mask: Tensor, takes_all: bool = False) -> None:
        self._all = mask.shape[0]
        self._ids = mask.nonzero().view(-1) if mask.is_cpu and not takes_all else None
        self.count = self._all if self._ids is None else self._ids.shape[0]

    def take(self, values: Tensor) -> Tensor:
        return values if self._ids is None else values.index_select(0, self._ids)

    def spread(self, values: Tensor, others: Tensor | None = None) -> Tensor:
        """A row for every env. Without `others`, only the chosen ones mean anything."""
        if self._ids is None:
            return values
        whole = values.new_empty(self._all, *values.shape[1:]) if others is None else others.clone()
        return whole.index_copy_(0, self._ids, values)

    def uniform(self, rng: torch.Generator, *ranges: tuple[float, float]) -> Tensor:
        return uniform(rng, self.count, ranges)


def uniform(rng: torch.Generator, count: int, ranges: Sequence[tuple[float, float]]) -> Tensor:
    """One draw from each (low, high), of shape (count, len(ranges))."""
    lows, highs = zip(*ranges, strict=True)
    low, high = constant(lows, rng.device), constant(highs, rng.device)
    if lows == highs:
        return low.expand(count, -1).clone()
    draws = torch.rand(count, len(ranges), generator=rng, device=rng.device)
    return draws.mul_(high - low).add_(low)


def squares(values: Tensor, wanted: Tensor | None = None) -> Tensor:
    """For each env, the sum of (values - wanted)². Both are (num_envs, size)."""
    return _squares(values, wanted, 0.0)


def closeness(values: Tensor, wanted: Tensor | None, std: float) -> Tensor:
    """exp(-squares / std²), which is 1 for an env whose values are as wanted."""
    return _squares(values, wanted, std)


def _squares(values: Tensor, wanted: Tensor | None, std: float) -> Tensor:
    tensors = (values,) if wanted is None else (values, wanted)
    if tensors[-1].shape == values.shape and (library := kernel_for(*tensors)):
        count, size = values.shape
        sums, other = values.new_empty(count), (0, 0, 0) if wanted is None else rows(wanted)
        library.ul_squares(*rows(values), *other, count, size, std, sums.data_ptr())
        return sums
    sums = (values if wanted is None else values - wanted).square().sum(1)
    return (sums * (-1 / std**2)).exp() if std else sums


def may_have(mask: Tensor) -> bool:
    """False only if `mask` is known to be all false. Off the CPU, finding out would stall."""
    return not mask.is_cpu or bool(mask.any())


def as_index(places: Sequence[int], device: torch.device) -> Index:
    """An index that picks `places`: a slice, which copies nothing, if they are consecutive."""
    first = places[0] if places else 0
    if list(places) == list(range(first, first + len(places))):
        return slice(first, first + len(places))
    return torch.tensor(places, device=device)


def columns(values: Tensor, index: Index) -> Tensor:
    """`values[:, index]`, several times sooner."""
    if isinstance(index, Tensor):
        return values.gather(1, index.expand(values.shape[0], -1))
    return values if index.stop == values.shape[1] and not index.start else values[:, index]


@lru_cache(maxsize=1024)
def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """`values` as a tensor that is made once. Never write to it."""
    return torch.tensor(values, dtype=torch.float32, device=device)
