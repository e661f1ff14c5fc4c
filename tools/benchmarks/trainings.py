"""How long `unilab train` takes for the quick built-in tasks, and their scores on `exact`.

tools/run python tools/benchmarks/trainings.py ["key=value key=value" ...]
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from time import perf_counter
from typing import Any

from report import cpu_name, table

TASKS = ("go2_walk", "go2_rough", "g1_walk", "g1_track", "tool_lift", "hand_turn")
TRAININGS = tuple(f"task={task}" for task in TASKS)


def unilab(*arguments: str) -> str:
    command = [sys.executable, "-m", "unilab", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def row(overrides: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        began = perf_counter()
        unilab("train", *overrides.split(), f"training.run_dir={folder}")
        seconds = perf_counter() - began
        result: dict[str, Any] = json.loads(
            unilab("eval", folder, "--json", "sim.options.executor=exact")
        )
    names = list(result)[: list(result).index("mean_return")]
    scores = ", ".join(f"`{name}` {result[name]:.3f}" for name in names)
    return [f"`{overrides}`", f"{result['env_steps'] / 1e6:.1f} M", f"{seconds:.0f} s", scores]


def as_table(trainings: Sequence[str] = TRAININGS) -> str:
    return table([("`unilab train`", "Env steps", "Time", "Scores"), *map(row, trainings)])


if __name__ == "__main__":
    print(cpu_name(), as_table(sys.argv[1:] or TRAININGS), sep="\n")
