"""What a process takes from its environment, and no config can set."""

import os

CUDA_LEARNER_CPU_CARRIER_OPT_IN = "UNILAB_ALLOW_CUDA_LEARNER_CPU_CARRIER"


def cuda_learner_cpu_carrier_opted_in() -> bool:
    """The only way round ADR-0019's ban, for baselines and debugging."""
    value = os.environ.get(CUDA_LEARNER_CPU_CARRIER_OPT_IN, "")
    return value.strip().lower() in ("1", "true", "yes", "on")


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
