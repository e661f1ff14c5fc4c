"""What a process takes from its environment, and no config can set."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import ceil
from pathlib import Path

CUDA_LEARNER_CPU_CARRIER_OPT_IN = "UNILAB_ALLOW_CUDA_LEARNER_CPU_CARRIER"

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cuda_learner_cpu_carrier_opted_in() -> bool:
    """The only way round ADR-0019's ban, for baselines and debugging."""
    value = os.environ.get(CUDA_LEARNER_CPU_CARRIER_OPT_IN, "")
    return value.strip().lower() in ("1", "true", "yes", "on")


def usable_cores() -> int:
    """Those that the process may run on, or fewer under a quota, as `docker --cpus` sets one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [*_limits("cpu", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores or 1, *(ceil(quota / period) for quota, period in quotas)])


def shorten_thread_spinning() -> None:
    """Before torch loads: its idle threads should soon sleep, not spin on cores others need."""
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")


@contextmanager
def environment(**values: str) -> Iterator[None]:
    """Set these variables for a while, for a library that reads no argument."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


def memory_limits() -> list[int]:
    """In bytes, as a container or a cluster's scheduler sets them."""
    files = ("memory.max", "memory.limit_in_bytes")
    return [limit for file in files for (limit,) in _limits("memory", file)]


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in `files`, for each cgroup that holds this process and sets a limit there."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):  # version 2 names none
            continue
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            folder = _CGROUPS / (controllers and controller) / group
            with suppress(OSError):
                words = " ".join((folder / file).read_text() for file in files).split()
                if words and all(map(str.isdecimal, words)):  # no limit is "max" or -1
                    yield list(map(int, words))
