"""Thousands of MuJoCo simulations, stepped together on CPU threads."""

from mjbatch.batch import Batch
from mjbatch.executor import Fault

__all__ = ["Batch", "Fault"]
