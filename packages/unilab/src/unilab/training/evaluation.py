"""The scored, seeded evaluation: one episode in each env, with the policy's mean action."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.parameters import blaming
from unilab.base.progress import progress_bar
from unilab.base.step import Observations
from unilab.base.threads import one_torch_thread
from unilab.base.variants import family
from unilab.config.overrides import Arguments
from unilab.config.schema import Config
from unilab.config.stored import require_same
from unilab.config.tree import Tree
from unilab.envs.layout import built_layout, of_groups
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unilab.envs.term_lookup import find_terms
from unilab.managers.score import ScoreTerm
from unilab.rl.learner import actor_groups
from unilab.runs.policy import Policy, load_policy
from unilab.runs.run_folder import RunFolder
from unilab.terms.motion.commands import Motion
from unilab.training.building import open_env, place
from unisim import Reading

_RESERVED = (
    "mean_return",
    "diverged",
    "backend",
    "executor",
    "episodes",
    "seed",
    "env_steps",
    "families",
    "variants",
    "terrain",
)


def evaluate_run(run: RunFolder, arguments: Arguments = ()) -> dict[str, Any]:
    cfg = run.evaluation_config(arguments)
    with trained(run, cfg) as (env, policy, env_steps):
        return evaluate(cfg, env, policy) | {"env_steps": env_steps}


@contextmanager
def trained(run: RunFolder, cfg: Config) -> Iterator[tuple[ManagerBasedRlEnv, Policy, int]]:
    """The env of `cfg`, and the run's policy with its age in env steps, if it fits that env."""
    placement = place(cfg)
    layout, checkpoint = run.record()["layout"], run.load_checkpoint()
    with open_env(cfg, placement) as env:
        policy = fitting_policy(cfg, env, layout, checkpoint["learner"]["actor"], placement.learner)
        yield env, policy, checkpoint["env_steps"]


def fitting_policy(
    cfg: Config, env: ManagerBasedRlEnv, layout: Tree, weights: Tree, device: torch.device
) -> Policy:
    """The policy with these weights, if `env` is to it as the env of `layout` was."""
    groups = actor_groups(cfg.algo)
    require_same(of_groups(layout, groups), of_groups(built_layout(env), groups))
    return load_policy(cfg.algo, env, weights, device)


def build_scores(cfg: Config, env: ManagerBasedRlEnv) -> dict[str, ScoreTerm]:
    specs = find_terms("score", cfg.eval.scores, "eval.scores")
    scores = {name: spec.build(env) for name, spec in specs.items()}
    for name, score in scores.items():
        with blaming(specs[name].key):
            if name in _RESERVED:
                raise ConfigError("the report has a field of that name already; rename the score")
            score.update(env, torch.zeros(env.num_envs, dtype=torch.bool, device=env.device))
    return scores


@torch.no_grad()
@one_torch_thread()
def evaluate(
    cfg: Config, env: ManagerBasedRlEnv, policy: Callable[[Observations], Tensor]
) -> dict[str, Any]:
    """Score `policy` on the episodes that `env`, freshly made, has just begun."""
    scores = build_scores(cfg, env)
    running = torch.ones(env.num_envs, dtype=torch.bool, device=env.device)
    returns, diverged = torch.zeros(env.num_envs, device=env.device), torch.zeros_like(running)

    def watch() -> None:
        sound = running & (env.bridge.read(Reading.DIVERGED) == 0)
        for score in scores.values():
            score.update(env, sound)

    observations, labels = env.observations, _labels(env)
    with progress_bar("Evaluating", env.max_episode_steps * env.num_envs) as bar:
        while running.any():
            step = env.step(policy(observations), watch)
            returns += step.reward * running
            diverged |= running & ~step.valid
            running &= ~(step.terminated | step.truncated)
            observations = step.observations
            bar.update(env.num_envs)
    env.divergence.look()  # a NaN term ends every episode long before the env would look

    def report(ids: Sequence[int]) -> dict[str, Any]:
        envs = torch.tensor(ids, device=env.device)
        results = {name: score.result(envs) for name, score in scores.items()}
        return results | {"mean_return": float(returns[envs].mean()), "episodes": len(ids)}

    info = env.backend.info
    result = report(range(env.num_envs)) | {
        "diverged": int(diverged.sum()),
        "backend": info.name,
        "executor": info.executor,
        "seed": cfg.training.seed,
    }
    for heading, label_of_env in labels.items():
        groups = defaultdict(list)
        for env_id, label in enumerate(label_of_env):
            groups[label].append(env_id)
        result.setdefault(heading, {name: report(ids) for name, ids in groups.items()})
    return result


def _labels(env: ManagerBasedRlEnv) -> dict[str, Sequence[str]]:
    """The ways to group the present episodes, each with a label for every env."""
    labels: dict[str, Sequence[str]] = {}
    if (variants := env.variant_of_env) is not None:
        labels |= {"families": [family(variant) for variant in variants], "variants": variants}
    if env.scene.terrain is not None:
        labels["terrain"] = env.scene.terrain.kind_of_env
    for term in env.commands.terms.values():
        if isinstance(term, Motion) and len(term.clip_names) > 1:
            labels["clips"] = [term.clip_names[clip] for clip in term.clip.tolist()]
    return labels
