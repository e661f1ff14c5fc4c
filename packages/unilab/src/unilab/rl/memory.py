"""Refuses a buffer that cannot fit, before it is allocated."""

import os
import re
from contextlib import suppress
from pathlib import Path

import torch

from unilab.base.errors import ConfigError
from unilab.process_context import memory_limits


def require_memory(what: str, floats: int, device: torch.device, keys: str) -> None:
    """`keys` are the settings that make it smaller."""
    needed, free = 4 * floats, _free_bytes(device)
    if needed > free:
        raise ConfigError(
            f"{what} needs {needed / 2**30:,.1f} GB, and {device} has {free / 2**30:,.1f} GB free; "
            f"lower {keys}"
        )


def _free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    bounds = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError):
        available = re.findall(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text())
        bounds += [int(kb) * 1024 for kb in available]
    return min(bounds + memory_limits())
