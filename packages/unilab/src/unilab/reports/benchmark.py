"""Times a task's env alone, under random actions."""

import resource
import sys
import time
from itertools import cycle
from typing import Any

import torch

from unilab.base.threads import one_torch_thread
from unilab.config.schema import Config
from unilab.training.building import open_env

ACTION_STD = 0.5
_WARM_UP_STEPS = 20
_ACTIONS = 32  # drawn beforehand, since that is no part of the env


def benchmark(cfg: Config, seconds: float) -> dict[str, Any]:
    began = time.perf_counter()
    with open_env(cfg) as env, torch.inference_mode(), one_torch_thread():  # as in training
        build_s = time.perf_counter() - began
        env.stagger_episodes()  # so that resets come at their usual rate
        rng = torch.Generator(env.device).manual_seed(cfg.training.seed)
        shape = (_ACTIONS, env.num_envs, env.action_dim)
        actions = cycle(ACTION_STD * torch.randn(shape, generator=rng, device=env.device))
        for _ in range(_WARM_UP_STEPS):
            env.step(next(actions))
        steps, began, env.bridge.backend_s = 0, time.perf_counter(), 0.0
        while (elapsed := time.perf_counter() - began) < seconds:
            env.step(next(actions))
            steps += env.num_envs
        info, physics_s = env.backend.info, env.bridge.backend_s
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes on macOS, else kilobytes
    return {
        "env_steps_per_s": steps / elapsed,
        "physics_steps_per_s": steps * cfg.env.substeps / elapsed,
        "physics_share": physics_s / elapsed,
        "build_s": build_s,
        "peak_rss_mb": peak / (2**20 if sys.platform == "darwin" else 2**10),
        "task": cfg.task,
        "num_envs": cfg.env.num_envs,
        "backend": info.name,
        "executor": info.executor,
        "threads": info.threads,
    }
