"""Working on some envs without a host sync: masks for id lists, and slices for gathers."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

Index = slice | Tensor


def assign(target: Tensor, mask: Tensor, values: Tensor | float) -> None:
    """Set the rows of `target` where `mask` (num_envs,) is true, from a value for every env."""
    if mask.is_cpu and target.ndim > 1:  # few rows are set, and here listing them stalls nothing
        ids = mask.nonzero().view(-1)
        if isinstance(values, Tensor):
            target.index_copy_(0, ids, values.expand_as(target).index_select(0, ids).to(target))
        else:
            target.index_fill_(0, ids, values)
        return
    rows = mask.view(-1, *[1] * (target.ndim - 1))
    if isinstance(values, Tensor):
        target.copy_(torch.where(rows, values, target))
    else:
        target.masked_fill_(rows, values)


def may_have(mask: Tensor) -> bool:
    """False only if `mask` is known to be all false. Off the CPU, finding out would stall."""
    return not mask.is_cpu or bool(mask.any())


def as_index(columns: Sequence[int], device: torch.device) -> Index:
    """An index that picks `columns`: a slice, which copies nothing, if they are consecutive."""
    first = columns[0] if columns else 0
    if list(columns) == list(range(first, first + len(columns))):
        return slice(first, first + len(columns))
    return torch.tensor(columns, device=device)


@lru_cache(maxsize=1024)
def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """`values` as a tensor that is made once. Never write to it."""
    return torch.tensor(values, dtype=torch.float32, device=device)
