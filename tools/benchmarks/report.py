"""What every benchmark says about the machine, and its tables."""

import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path


def cpu_name() -> str:
    """A virtual machine hides the exact model, so the family and the widest SIMD are added."""
    info = Path("/proc/cpuinfo")
    facts = dict(re.findall(r"^(.*?)\s*: (.*)", info.read_text() if info.exists() else "", re.M))
    if "model name" not in facts:
        return platform.processor() or platform.machine()
    simd = "AVX-512" if "avx512f" in facts["flags"] else "AVX2" * ("avx2" in facts["flags"])
    return f"{facts['model name']} (family {facts['cpu family']}, {simd or 'SSE'})"


def table(rows: Iterable[Sequence[object]]) -> str:
    """Markdown, with the first row as its heading."""
    head, *body = (f"| {' | '.join(map(str, row))} |" for row in rows)
    return "\n".join([head, "|---" * (head.count(" | ") + 1) + "|", *body])
