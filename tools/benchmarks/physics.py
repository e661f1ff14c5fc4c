"""Our executors against `mujoco.batch`, `mujoco.rollout` and MuJoCo Warp, at equal threads.

    tools/run python tools/benchmarks/physics.py [--envs 1024] [--models go2 hopper] [--no-warp]

The robots follow noisy joint targets, as early in a training, and start again when they have
fallen. Every engine takes each call of 4 steps from the same states with the same controls, so all
see the same contacts and the same noise from the machine. One that ends elsewhere than
`mujoco.batch` stops the benchmark.
"""

import argparse
import os
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import Any

import mujoco
import mujoco.batch
import mujoco.rollout
import numpy as np
from models import MODELS, height_of, noise_of
from numpy.typing import NDArray
from report import cpu_name, table

from mjbatch import Batch
from mjbatch.vector.library import BUILD_VARIABLE, runnable_builds

SUBSTEPS = 4
WARM_UP_CALLS = 100  # until falls and fresh starts are well mixed
STATE = ("qpos", "qvel", "qacc_warmstart", "ctrl")
ON_WARP = ("go2", "g1", "g1_self_collision", "hopper")  # each model costs it minutes of compiling
BASELINE = "mujoco.batch"
SAME_QVEL = 1e-2  # in 95 % of the worlds; a contact that is missed makes it about 1

Rows = NDArray[Any]
Engine = Callable[[Mapping[str, Rows]], tuple[float, Rows]]
"""From a state to the seconds that its steps took, and the `qvel` after them."""
Costs = dict[tuple[str, int], float]
"""Microseconds for one step of one world, by engine and number of threads."""


def timed(call: Callable[[], object]) -> float:
    began = perf_counter()
    call()
    return perf_counter() - began


def batch_engine(batch: Any) -> Engine:
    def advance(state: Mapping[str, Rows]) -> tuple[float, Rows]:
        for field, rows in state.items():
            batch.bind(field)[:] = rows
        return timed(lambda: batch.step(nstep=SUBSTEPS)), batch.bind("qvel")

    return advance


def rollout_engine(model: mujoco.MjModel, envs: int, threads: int) -> Engine:
    """At its fastest: a lasting pool, no checks, and its outputs made beforehand."""
    pool = mujoco.rollout.Rollout(nthread=threads if threads > 1 else 0)
    models, datas = [model] * envs, [mujoco.MjData(model) for _ in range(threads)]
    path = np.zeros((envs, SUBSTEPS, 1 + model.nq + model.nv))

    def advance(state: Mapping[str, Rows]) -> tuple[float, Rows]:
        start = np.hstack([np.zeros((envs, 1)), state["qpos"], state["qvel"]])
        control = np.repeat(state["ctrl"][:, None], SUBSTEPS, axis=1)
        more = {"nstep": SUBSTEPS, "state": path, "initial_warmstart": state["qacc_warmstart"]}
        took = timed(lambda: pool.rollout(models, datas, start, control, skip_checks=True, **more))
        return took, path[:, -1, -model.nv :]

    return advance


def warp_engine(model: mujoco.MjModel, envs: int) -> Engine:
    """A captured graph on Warp's CPU device, which has one thread."""
    import mujoco_warp as mjw
    import warp as wp

    wp.config.log_level = wp.LOG_WARNING
    with wp.ScopedDevice("cpu"):
        put, data = mjw.put_model(model), mjw.make_data(model, envs, nconmax=32, njmax=160)
        put.opt.warn_overflow = False
        with wp.ScopedCapture() as capture:
            for _ in range(SUBSTEPS):
                mjw.step(put, data)

    def advance(state: Mapping[str, Rows], model: object = put) -> tuple[float, Rows]:
        for field, rows in state.items():  # `model` keeps the graph's arrays alive
            getattr(data, field).numpy()[:] = rows
        return timed(lambda: wp.capture_launch(capture.graph)), data.qvel.numpy()

    return advance


def engines_for(
    model: mujoco.MjModel, envs: int, threads: Sequence[int], warp: bool
) -> dict[tuple[str, int], Engine]:
    engines = {}
    for n in threads:
        for build in runnable_builds()[::-1]:
            os.environ[BUILD_VARIABLE] = build
            engines[f"vector, {build}", n] = batch_engine(Batch(model, envs, "vector", n))
            del os.environ[BUILD_VARIABLE]
        engines["exact", n] = batch_engine(Batch(model, envs, "exact", n))
        engines[BASELINE, n] = batch_engine(mujoco.batch.Batch(model, envs, n))
        engines["mujoco.rollout", n] = rollout_engine(model, envs, n)
    return engines | ({("MuJoCo Warp", 1): warp_engine(model, envs)} if warp else {})


def measure(name: str, envs: int, threads: Sequence[int], calls: int, warp: bool) -> Costs:
    model, rng = MODELS[name](), np.random.default_rng(0)
    start = model.key_qpos[0]
    pose = start[model.jnt_qposadr[model.actuator_trnid[:, 0]]]
    height, noise = height_of(name), noise_of(name, model)
    leader = Batch(model, envs, "auto")
    leader.reset(keyframe=0)
    engines = engines_for(model, envs, threads, warp and name in ON_WARP)
    seconds: dict[tuple[str, int], list[float]] = {key: [] for key in engines}

    for call in range(WARM_UP_CALLS + calls):
        fallen = leader.bind("qpos")[:, height] < 0.45 * start[height]
        leader.reset(fallen | (rng.random(envs) < 0.01), keyframe=0)
        leader.bind("ctrl")[:] = pose + rng.normal(0, noise, (envs, model.nu))
        if call >= WARM_UP_CALLS:
            state = {field: leader.bind(field).astype(np.float64) for field in STATE}
            results = {key: engine(state) for key, engine in engines.items()}
            for key, (took, qvel) in results.items():
                seconds[key].append(took)
                gap = np.quantile(abs(qvel - results[BASELINE, threads[0]][1]).max(1), 0.95)
                if not gap < SAME_QVEL:
                    raise SystemExit(f"on {name}, {key[0]} is {gap:.1g} from {BASELINE} in qvel")
        leader.step(nstep=SUBSTEPS)
    return {key: 1e6 * float(np.median(spent)) / envs / SUBSTEPS for key, spent in seconds.items()}


def as_table(costs: Mapping[str, Costs]) -> str:
    rows = [["Engine", "Threads", *(f"`{name}`" for name in costs)]]
    for engine, n in sorted(next(iter(costs.values())), key=lambda key: key[1]):
        cells = (
            f"{of[engine, n]:.3g} µs, {of[BASELINE, n] / of[engine, n]:#.3g}×"
            if (engine, n) in of
            else ""
            for of in costs.values()
        )
        rows.append([engine, str(n), *cells])
    return table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--envs", type=int, default=1024)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--calls", type=int, default=25, help="timed calls (default: 25)")
    parser.add_argument("--no-warp", action="store_true", help="spare its minutes of compiling")
    args = parser.parse_args()
    if min(args.envs, args.calls, *args.threads) < 1:
        parser.error("--envs, --calls and --threads must be at least 1")
    print(f"{cpu_name()}, {args.envs} envs, median of {args.calls} calls of {SUBSTEPS} steps")
    settings = (args.envs, args.threads, args.calls, not args.no_warp)
    print(as_table({name: measure(name, *settings) for name in args.models}))


if __name__ == "__main__":
    main()
