"""Keeps torch's threads out of the physics' way."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """For work between physics steps, as a context or a decorator.

    That work is too small to gain from threads, and after each parallel operation torch's workers
    spin on the cores that the physics needs next. On a busy machine that more than halves the rate.
    """
    with torch_threads(1):
        yield
