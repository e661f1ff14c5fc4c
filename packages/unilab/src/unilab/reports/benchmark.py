"""Times a task's env alone, under random actions."""

import resource
import sys
import time
from typing import Any

import torch

from unilab.config.schema import Config
from unilab.training.building import open_env

ACTION_STD = 0.5
_WARM_UP_STEPS = 20


def benchmark(cfg: Config, seconds: float) -> dict[str, Any]:
    began = time.perf_counter()
    with open_env(cfg) as env:
        build_s = time.perf_counter() - began
        env.stagger_episodes()  # so that resets come at their usual rate
        rng = torch.Generator(env.device).manual_seed(cfg.training.seed)
        action = torch.empty(env.num_envs, env.action_dim, device=env.device)
        for _ in range(_WARM_UP_STEPS):
            env.step(action.normal_(0, ACTION_STD, generator=rng))
        steps, began = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - began) < seconds:
            env.step(action.normal_(0, ACTION_STD, generator=rng))
            steps += env.num_envs
        info = env.backend.info
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes on macOS, else kilobytes
    return {
        "env_steps_per_s": steps / elapsed,
        "physics_steps_per_s": steps * cfg.env.substeps / elapsed,
        "build_s": build_s,
        "peak_rss_mb": peak / (2**20 if sys.platform == "darwin" else 2**10),
        "task": cfg.task,
        "num_envs": cfg.env.num_envs,
        "backend": info.name,
        "executor": info.executor,
        "threads": info.threads,
    }
