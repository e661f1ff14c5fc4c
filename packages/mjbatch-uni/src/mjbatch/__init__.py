"""Thousands of MuJoCo simulations, stepped together on CPU threads."""

from mjbatch.batch import Batch
from mjbatch.choice import EXECUTORS
from mjbatch.executor import Fault, UnsupportedError
from mjbatch.routing import RoutedBatch
from mjbatch.variants.layout import VariantError
from mjbatch.variants.pooling import pool_variants
from mjbatch.variants.pools import Column, Pool, VariantPools
from mjbatch.vector.library import runnable_builds

__all__ = [
    "EXECUTORS",
    "Batch",
    "Column",
    "Fault",
    "Pool",
    "RoutedBatch",
    "UnsupportedError",
    "VariantError",
    "VariantPools",
    "pool_variants",
    "runnable_builds",
]
