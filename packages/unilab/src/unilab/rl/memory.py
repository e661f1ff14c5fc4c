"""Refuses a buffer that cannot fit, before it is allocated."""

import os
import re
from pathlib import Path

import torch

from unilab.base.errors import ConfigError

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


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
    if available := re.search(r"MemAvailable:\s*(\d+) kB", _text("/proc/meminfo")):
        bounds.append(int(available[1]) * 1024)
    return min(bounds + [int(text) for text in map(_text, _CGROUP_LIMITS) if text.isdecimal()])


def _text(path: str) -> str:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""
