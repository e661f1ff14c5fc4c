"""Tasks on the vector executor against the exact one: the whole env, and its physics alone.

    tools/run python tools/benchmarks/executors.py ["task=tool_lift key=value" ...]

Both envs get random actions, as in `unilab bench`. They take turns of half a second, so that both
see the same noise from the machine.
"""

import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
from report import cpu_name, table

from unilab.process_context import shorten_thread_spinning

TASKS = ("task=tool_lift", "task=hand_turn")
TURNS, TURN_S = 9, 0.5


def turns_of(env: Any) -> Callable[[], tuple[float, float]]:
    """A function that takes a turn, and returns the rates of the env and of its physics."""
    import torch

    from unilab.reports.benchmark import ACTION_STD

    action, step_physics, spent = torch.empty(env.num_envs, env.action_dim), env.backend.step, [0.0]

    def timed(control: Any) -> None:
        began = perf_counter()
        step_physics(control)
        spent[0] += perf_counter() - began

    def turn() -> tuple[float, float]:
        steps, spent[0], began = 0, 0.0, perf_counter()
        while (elapsed := perf_counter() - began) < TURN_S:
            env.step(action.normal_(0, ACTION_STD))
            steps += env.num_envs
        return steps / elapsed, steps / spent[0]

    env.stagger_episodes()
    for _ in range(min(env.max_episode_steps, 50)):
        env.step(action.normal_(0, ACTION_STD))
    env.backend.step = timed
    return turn


def row(overrides: str) -> list[str]:
    from unilab.config.loading import load_config
    from unilab.training.building import open_env

    def opened(executor: str) -> Any:
        return open_env(load_config([*overrides.split(), f"sim.options.executor={executor}"]))

    with opened("vector") as vector, opened("exact") as exact:
        turns = turns_of(vector), turns_of(exact)
        ours, theirs = np.median([[turn() for turn in turns] for _ in range(TURNS)], axis=0)
    return [f"`{overrides}`", f"{ours[0]:,.0f}", *(f"{gain:.1f}×" for gain in ours / theirs)]


if __name__ == "__main__":
    shorten_thread_spinning()  # as the command does, before torch loads
    heading = ["Task", "Env steps a second", "Env against `exact`", "Physics against `exact`"]
    print(cpu_name(), table([heading, *map(row, sys.argv[1:] or TASKS)]), sep="\n")
