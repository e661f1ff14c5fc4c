"""The go2_walk env against Gymnasium's `AsyncVectorEnv`, under the same random actions.

    tools/run python tools/benchmarks/envs.py

The peer steps the same compiled model in a plain NumPy env, and has less to do: no randomization,
pushes, noise or critic's observations, and three rewards for nine. It has a process for each env,
so it is tried with several numbers of them and given its best.
"""

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import gymnasium
import mujoco
import numpy as np
from numpy.typing import NDArray
from report import cpu_name, table

Rows = NDArray[np.float32]
OURS = 1024
PEERS_ENVS = (2, 8, 32)


class PlainGo2(gymnasium.Env[Rows, Rows]):
    def __init__(self, model: mujoco.MjModel, start: NDArray[np.float64], substeps: int) -> None:
        self.model, self.data, self.start = model, mujoco.MjData(model), start
        self.substeps, self.steps = substeps, 0
        self.action_space = gymnasium.spaces.Box(-np.inf, np.inf, (model.nu,))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (9 + 3 * model.nu,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Rows, dict[str, Any]]:
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos, self.steps = self.start, 0
        self.command, self.action = self.np_random.uniform(-1, 1, 3), np.zeros(self.model.nu)
        mujoco.mj_kinematics(self.model, self.data)
        return self.observe(), {}

    def step(self, action: Rows) -> tuple[Rows, float, bool, bool, dict[str, Any]]:
        data = self.data
        data.ctrl = self.start[7:] + 0.3 * action
        mujoco.mj_step(self.model, data, self.substeps)
        rotation = data.xmat[1].reshape(3, 3)
        planar = self.command[:2] - (data.qvel[:3] @ rotation)[:2]
        yaw, change = self.command[2] - data.qvel[5], action - self.action
        reward = np.exp(-5 * planar @ planar) + np.exp(-8 * yaw**2) - 0.02 * change @ change
        self.action, self.steps = action, self.steps + 1
        fallen = rotation[2, 2] < 0.5 or data.qpos[2] < 0.15
        return self.observe(), float(reward), bool(fallen), self.steps >= 1000, {}

    def observe(self) -> Rows:
        data = self.data
        parts = (data.qvel[3:], -data.xmat[1, 6:], data.qpos[7:], self.action, self.command)
        return np.concatenate(parts, dtype=np.float32)


def rate(step: Callable[[], object], envs: int, seconds: float) -> float:
    for _ in range(20):
        step()
    steps, began = 0, perf_counter()
    while (elapsed := perf_counter() - began) < seconds:
        step()
        steps += envs
    return steps / elapsed


def measure(seconds: float) -> dict[str, float]:
    """Env steps a second. The peer is last."""
    import unilab  # here, so that the peer's processes need not load torch
    from unilab.config.loading import load_config
    from unilab.reports.benchmark import ACTION_STD, benchmark
    from unisim._scene.compiled import compile_scene

    rates = {}
    for executor in ("vector", "exact"):
        cfg = load_config([f"env.num_envs={OURS}", f"sim.options.executor={executor}"])
        rates[f"UniLab, {executor}, {OURS:,} envs"] = benchmark(cfg, seconds)["env_steps_per_s"]
    with unilab.make("go2_walk", ["env.num_envs=1"]) as env:
        model = compile_scene(env.plan).pools.pools[0].model
        start = env.transaction.start_qpos[0].double().numpy()
    make, rng = partial(PlainGo2, model, start, env.plan.substeps), np.random.default_rng(0)

    def peers_rate(count: int) -> float:
        peer = gymnasium.vector.AsyncVectorEnv([make] * count, context="spawn")
        peer.reset(seed=0)
        try:
            draw = partial(rng.normal, 0, ACTION_STD, (count, model.nu))
            return rate(lambda: peer.step(draw()), count, seconds)
        finally:
            peer.close()

    best, count = max((peers_rate(count), count) for count in PEERS_ENVS)
    return rates | {f"AsyncVectorEnv, {count} envs": best}


def as_table(rates: dict[str, float]) -> str:
    peer = list(rates.values())[-1]
    rows = ((name, f"{round(r, -2):,.0f}", f"{r / peer:#.3g}×") for name, r in rates.items())
    return table([("Env", "Env steps a second", "Against the peer"), *rows])


if __name__ == "__main__":
    print(cpu_name(), as_table(measure(seconds=10)), sep="\n")
