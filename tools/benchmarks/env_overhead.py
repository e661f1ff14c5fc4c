"""The whole go2_walk env on the exact executor, against bare `mujoco.batch`.

    tools/run python tools/benchmarks/env_overhead.py [--envs 1024] [--threads N]

After each step of the env, the bare batch takes the same step from the same states with the same
controls, so both see the same falls and contacts and the same noise from the machine. The bare
batch has the nominal model in every sim, and only its `step` is timed.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from time import perf_counter
from typing import Any, TypeVar

import mujoco.batch
import numpy as np
import torch

import unilab
from unilab.reports.benchmark import ACTION_STD
from unisim._scene.compiled import compile_scene

TARGET = 0.75
WARM_UP_STEPS = 175  # until robots fall and are pushed

T = TypeVar("T")


def measure(num_envs: int, threads: int | None, steps: int) -> None:
    overrides = [f"env.num_envs={num_envs}", "sim.options.executor=exact"]
    overrides += [f"sim.options.threads={threads}"] if threads else []
    env, seconds = unilab.make("go2_walk", overrides), defaultdict[str, float](float)
    backend, controls = env.backend, list[Any]()

    def timed(name: str, call: Callable[[Any], T]) -> Callable[[Any], T]:
        def wrapped(argument: Any) -> T:
            began = perf_counter()
            result = call(argument)
            seconds[name] += perf_counter() - began
            return result

        return wrapped

    def step_physics(control: Any, step: Callable[[Any], None] = backend.step) -> None:
        controls[:] = [np.array(control)]
        step(control)

    vars(backend).update(step=timed("step", step_physics), commit=timed("commit", backend.commit))
    model = compile_scene(env.plan).pools.pools[0].model
    bare = mujoco.batch.Batch(model, num_envs, backend.info.threads)
    state = {name: bare.bind(name) for name in ("qpos", "qvel", "qacc_warmstart", "ctrl")}
    step_env = timed("env", env.step)
    step_bare = timed("bare", lambda substeps: bare.step(nstep=substeps))

    rng, action = torch.Generator().manual_seed(0), torch.empty(num_envs, env.action_dim)
    env.stagger_episodes()
    for _ in range(WARM_UP_STEPS):
        env.step(action.normal_(0, ACTION_STD, generator=rng))
    bare.step()
    seconds.clear()
    resets = 0
    for _ in range(steps):
        before = backend.snapshot()
        result = step_env(action.normal_(0, ACTION_STD, generator=rng))
        resets += int((result.terminated | result.truncated).sum())
        for name, rows in state.items():
            rows[:] = controls[0] if name == "ctrl" else before[name]
        step_bare(env.plan.substeps)
    env.close()

    print(f"{num_envs} envs, {backend.info.threads} threads, {resets / steps:.1f} resets a step")
    print(f"{'':<34}{'ms a step':>10}{'× bare':>9}")
    for label, spent in {
        "bare mujoco.batch": seconds["bare"],
        "whole env": seconds["env"],
        "  backend step and read": seconds["step"],
        "  backend commit (resets, pushes)": seconds["commit"],
        "  managers and terms": seconds["env"] - seconds["step"] - seconds["commit"],
    }.items():
        print(f"{label:<34}{1000 * spent / steps:>10.2f}{spent / seconds['bare']:>9.3f}")
    print(f"env rate / bare rate: {seconds['bare'] / seconds['env']:.1%} (target {TARGET:.0%})")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--envs", type=int, default=1024)
    parser.add_argument("--threads", type=int, help="default: every usable core")
    parser.add_argument("--steps", type=int, default=100, help="timed steps (default: 100)")
    args = parser.parse_args()
    if args.envs < 1 or args.steps < 1:
        parser.error("--envs and --steps must be at least 1")
    measure(args.envs, args.threads, args.steps)


if __name__ == "__main__":
    main()
