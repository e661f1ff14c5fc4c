"""Our PPO against rsl_rl's, on the go2_walk env with the same settings, seeds and step budget.

    tools/run python tools/benchmarks/learners.py [key=value ...]

Both are scored by the task's own evaluation, at each tenth of the budget and with the clock
stopped. Neither logs or saves. Our `cooldown` is off, because rsl_rl has none. Both collect with
one torch thread, which is faster beside the physics, and update with all.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from time import perf_counter
from typing import NamedTuple

import numpy as np
import torch
from report import cpu_name, table
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

from unilab.adapters.rsl_rl import RslRlVecEnv
from unilab.base.step import Observations
from unilab.base.threads import one_torch_thread, torch_threads
from unilab.config.loading import as_tree, load_config
from unilab.config.stored import evaluation_config
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unilab.rl.algos.ppo import Ppo, PpoCfg
from unilab.rl.learner import LearnerSetup, as_read_by
from unilab.training.building import open_env
from unilab.training.evaluation import evaluate

OURS, PEER = "UniLab", "rsl_rl"
MARKS = 10

Trainee = tuple[Callable[[int], None], Callable[[Observations], torch.Tensor]]
"""How to train for so many more iterations, and the policy."""


class Mark(NamedTuple):
    samples: float
    seconds: float
    score: float


def ours(algo: PpoCfg, env: ManagerBasedRlEnv, seed: int) -> Trainee:
    learner = Ppo(algo, LearnerSetup(as_read_by(algo, env), env, seed))

    def learn(iterations: int) -> None:
        for _ in range(iterations):
            learner.iterate(0.0)
            env.pop_log()  # as the adapter does for the peer

    return learn, lambda observations: learner.actor(observations["actor"])


def peer(algo: PpoCfg, env: ManagerBasedRlEnv, seed: int) -> Trainee:
    torch.manual_seed(seed)
    network = {
        "class_name": "MLPModel",
        "activation": algo.activation.replace("silu", "swish"),
        "obs_normalization": algo.normalize_observations,
    }
    spread = {"class_name": "GaussianDistribution", "init_std": algo.initial_std}
    settings = {
        "num_steps_per_env": algo.horizon,
        "save_interval": sys.maxsize,
        "obs_groups": {"actor": ["actor"], "critic": ["critic"]},
        "actor": network | {"hidden_dims": algo.actor_hidden, "distribution_cfg": spread},
        "critic": network | {"hidden_dims": algo.critic_hidden},
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": algo.epochs,
            "num_mini_batches": algo.minibatches,
            "clip_param": algo.clip,
            "gamma": algo.gamma,
            "lam": algo.lam,
            "value_loss_coef": algo.value_weight,
            "entropy_coef": algo.entropy_weight,
            "learning_rate": algo.learning_rate,
            "max_grad_norm": algo.max_grad_norm,
            "desired_kl": algo.target_kl,
        },
    }
    with redirect_stdout(None):  # it prints its networks
        runner = OnPolicyRunner(RslRlVecEnv(env), settings)

    def policy(observations: Observations) -> torch.Tensor:
        action: torch.Tensor = runner.get_inference_policy()(TensorDict(observations))
        return action

    every = torch_threads(torch.get_num_threads())
    runner.alg.update = every(runner.alg.update)
    return one_torch_thread()(runner.learn), policy


def curve(name: str, seed: int, overrides: Sequence[str]) -> list[Mark]:
    cfg = load_config(["algo.cooldown=0", f"training.seed={seed}", *overrides])
    assert isinstance(cfg.algo, PpoCfg)
    evaluation, batch = evaluation_config(as_tree(cfg), None), cfg.algo.horizon * cfg.env.num_envs
    iterations, seconds, marks = -(-cfg.training.max_env_steps // (batch * MARKS)), 0.0, []
    with open_env(cfg) as env:
        env.stagger_episodes()
        learn, policy = (ours if name == OURS else peer)(cfg.algo, env, seed)
        for mark in range(1, MARKS + 1):
            began = perf_counter()
            learn(iterations)
            seconds += perf_counter() - began
            with open_env(evaluation) as trial:
                score = evaluate(evaluation, trial, policy)["mean_return"]
            marks.append(Mark(mark * iterations * batch, seconds, score))
    print(f"{name}, seed {seed}:", *(f"{mark.score:.0f}" for mark in marks), file=sys.stderr)
    return marks


def measure(seeds: int, overrides: Sequence[str] = ()) -> dict[str, list[list[Mark]]]:
    """A curve for each seed. The learners take turns, so that both meet the same machine."""
    curves: dict[str, list[list[Mark]]] = {OURS: [], PEER: []}
    for seed in range(seeds):
        for name, runs in curves.items():
            runs.append(curve(name, seed, overrides))
    return curves


def mean_curve(runs: list[list[Mark]]) -> list[Mark]:
    return [Mark(*row) for row in np.mean(np.array(runs), axis=0)]


def as_table(curves: dict[str, list[list[Mark]]]) -> str:
    goal = max(mark.score for mark in mean_curve(curves[PEER]))
    rows = [["PPO", "Final return, by seed", "Time", f"To the peer's best mean return, {goal:.1f}"]]
    for name, runs in curves.items():
        marks = mean_curve(runs)
        first = next((mark for mark in marks if mark.score >= goal), None)
        reached = (
            f"{first.samples / 1e6:.1f} M samples, {first.seconds:.0f} s" if first else "Never"
        )
        finals = ", ".join(f"{run[-1].score:.1f}" for run in runs)
        rows.append([name, finals, f"{marks[-1].seconds:.0f} s", reached])
    return table(rows)


if __name__ == "__main__":
    print(cpu_name(), as_table(measure(seeds=3, overrides=sys.argv[1:])), sep="\n")
