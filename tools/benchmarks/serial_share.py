"""The share of a PPO iteration that only one thread can do, which bounds what more cores give.

    tools/run python tools/benchmarks/serial_share.py [TASK ...]

Everything runs on one thread. The time inside the executor's and the kernel's threaded calls is
the parallel part, and all the rest is serial.
"""

import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any
from unittest import mock

from report import cpu_name, table

from mjbatch.vector.library import load_core
from unilab.base.kernel import kernel
from unilab.config.loading import listed, load_config
from unilab.rl.ranks import ALONE
from unilab.training.tensor_runtime import resolve_training_placement
from unilab.training.trainer import open_trainer

WARM_UP, ITERATIONS = 10, 30


def serial_share(task: str) -> float:
    cfg = listed(load_config([f"task={task}", "training.threads=1", "sim.options.threads=1"]))
    parallel_s = 0.0

    def timed(function: Callable[..., Any]) -> Callable[..., None]:
        def call(*arguments: Any) -> None:
            nonlocal parallel_s
            began = perf_counter()
            function(*arguments)
            parallel_s += perf_counter() - began

        return call

    def timing(library: Any, *names: str) -> Any:
        patches: dict[str, Any] = {name: timed(getattr(library, name)) for name in names}
        return mock.patch.multiple(library, **patches)

    with open_trainer(cfg, resolve_training_placement(cfg, ALONE), ALONE) as trainer:
        for _ in range(WARM_UP):
            trainer.learner.iterate(0.0)
        with (
            timing(load_core().functions, "mjv_step"),
            timing(kernel(), "ul_forward", "ul_ppo_gradient"),
        ):
            began = perf_counter()
            for _ in range(ITERATIONS):
                trainer.learner.iterate(0.0)
            return 1 - parallel_s / (perf_counter() - began)


def row(task: str) -> list[str]:
    share = serial_share(task)
    gains = (f"{1 / (share + (1 - share) / cores):.1f}×" for cores in (2, 8, 16))
    return [f"`{task}`", f"{share:.0%}", *gains]


if __name__ == "__main__":
    rows = map(row, sys.argv[1:] or ("go2_walk", "g1_walk", "go2_rough"))
    print(cpu_name(), table([["Task", "Serial", "2 cores", "8", "16"], *rows]), sep="\n")
