"""The time that our PPO and rsl_rl's take to a given return, on the same envs and seeds.

    tools/run python tools/benchmarks/learners.py [SEEDS [TASK ...]]

Ours trains as the task says. rsl_rl trains twice, with those of the task's settings that it has and
with the ones that it comes with in Isaac Lab, and the better counts. Each is scored by the task's
own evaluation with the clock stopped: ours at each eighth of its budget, rsl_rl whenever half of
our whole time has passed, until it is there or has had four times that. Neither logs or saves. Both
collect with one torch thread, which is faster beside the physics, and update with all.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from math import inf
from time import perf_counter
from typing import NamedTuple

import torch
from report import cpu_name, table
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

from unilab.adapters.rsl_rl import RslRlVecEnv
from unilab.base.step import Observations
from unilab.base.threads import one_torch_thread, torch_threads
from unilab.config.loading import as_tree, listed, load_config
from unilab.config.schema import Config
from unilab.config.stored import evaluation_config
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unilab.rl.algos.ppo import PpoCfg
from unilab.rl.learner import LearnerSetup, as_read_by
from unilab.training.building import open_env
from unilab.training.evaluation import evaluate
from unilab.training.mirroring import symmetry_for

OURS = "UniLab"
GOALS = {"go2_walk": 220.0, "g1_walk": 138.0, "hand_turn": 5.0}
"""About where each task first meets its scores."""
PEERS = {
    "rsl_rl, our settings": "",
    "rsl_rl, its own": "algo.actor_hidden=[512,256,128] algo.critic_hidden=[512,256,128] "
    "algo.activation=elu algo.initial_std=1 algo.horizon=24 algo.epochs=5 algo.minibatches=4 "
    "algo.gamma=0.99 algo.lam=0.95 algo.target_kl=0.01 algo.entropy_weight=0.01",
}
MARKS, PATIENCE = 8, 4

Trainee = tuple[Callable[[float], object], Callable[[Observations], torch.Tensor]]
"""How to train for one more iteration, given the spent share of the budget, and the policy."""


class Mark(NamedTuple):
    samples: float
    seconds: float
    score: float


def ours(cfg: Config, env: ManagerBasedRlEnv) -> Trainee:
    symmetry = symmetry_for(cfg, shape := as_read_by(cfg.algo, env))
    learner = cfg.algo.make_learner(LearnerSetup(shape, env, cfg.training.seed, _symmetry=symmetry))

    def learn(progress: float) -> None:
        learner.iterate(progress)
        env.pop_log()  # as the adapter does for the peer

    return learn, lambda observations: learner.parts["actor"](observations["actor"])


def peer(cfg: Config, env: ManagerBasedRlEnv) -> Trainee:
    algo = cfg.algo
    assert isinstance(algo, PpoCfg)
    torch.manual_seed(cfg.training.seed)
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
    return one_torch_thread()(lambda _: runner.learn(1)), policy


def curve(cfg: Config, our_s: float | None = None, limit_s: float = inf) -> list[Mark]:
    """Ours, or with our whole time, rsl_rl's."""
    evaluation, batch = evaluation_config(as_tree(cfg), None), cfg.algo.horizon * cfg.env.num_envs
    budget, samples, seconds, marks = cfg.training.max_env_steps, 0, 0.0, list[Mark]()
    with open_env(cfg) as env:
        env.stagger_episodes()
        learn, policy = (peer if our_s else ours)(cfg, env)
        while seconds < limit_s and (our_s or samples < budget):
            began = perf_counter()
            learn(samples / budget)
            samples, seconds = samples + batch, seconds + perf_counter() - began
            if (2 * seconds / our_s if our_s else MARKS * samples / budget) >= len(marks) + 1:
                with open_env(evaluation) as trial:
                    score = evaluate(evaluation, trial, policy)["mean_return"]
                marks.append(Mark(samples, seconds, score))
                if our_s and score >= GOALS[cfg.task]:
                    break
    return marks


def arrival(task: str, marks: list[Mark]) -> Mark | None:
    return next((mark for mark in marks if mark.score >= GOALS[task]), None)


def measure(task: str, seed: int, overrides: Sequence[str] = ()) -> dict[str, list[Mark]]:
    """The second settings get only as long as the first took, since they then count no more."""
    arguments = [f"task={task}", f"training.seed={seed}", *overrides]
    curves = {OURS: curve(listed(load_config(arguments)))}
    limit_s = PATIENCE * (our_s := curves[OURS][-1].seconds)
    for name, settings in PEERS.items():
        curves[name] = curve(listed(load_config([*arguments, *settings.split()])), our_s, limit_s)
        limit_s = curves[name][-1].seconds
    for name, marks in curves.items():
        print(
            task, seed, name, *(f"{m.seconds:.0f}s:{m.score:.1f}" for m in marks), file=sys.stderr
        )
    return curves


def as_table(races: Mapping[tuple[str, int], dict[str, list[Mark]]]) -> str:
    def cell(task: str, marks: list[Mark]) -> str:
        if first := arrival(task, marks):
            return f"{first.seconds:.0f} s, {first.samples / 1e6:.1f} M samples"
        return f"{max(mark.score for mark in marks):.3g} after {marks[-1].seconds:.0f} s"

    rows = [
        [f"`{task}`", str(seed), f"{GOALS[task]:g}", *(cell(task, m) for m in curves.values())]
        for (task, seed), curves in races.items()
    ]
    return table([["Task", "Seed", "Return", OURS, *PEERS], *rows])


def races(seeds: int, tasks: Iterable[str] = GOALS) -> dict[tuple[str, int], dict[str, list[Mark]]]:
    return {(task, seed): measure(task, seed) for task in tasks for seed in range(seeds)}


if __name__ == "__main__":
    seeds, *tasks = sys.argv[1:] or ["1"]
    print(cpu_name(), as_table(races(int(seeds), tasks or GOALS)), sep="\n")
