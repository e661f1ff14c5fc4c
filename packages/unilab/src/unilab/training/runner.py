"""Trains a run from its start or from its last checkpoint, then evaluates it and sums up."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from unilab.base.errors import ConfigError, RunError
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unilab.rl.algos.ppo import Ppo
from unilab.training.building import first_envs, open_env
from unilab.training.checkpoints import save_checkpoint
from unilab.training.config.loading import as_tree, checked, listed, load_config
from unilab.training.config.schema import Config
from unilab.training.config.stored import evaluation_config, require_same, resume_config
from unilab.training.config.tree import Tree
from unilab.training.evaluation import build_scores, evaluate_run
from unilab.training.metrics import MetricsLog
from unilab.training.progress import progress_bar
from unilab.training.run_folder import RunFolder, built_layout, require_free
from unilab.training.stopping import Stopped, stop_requests

_log = logging.getLogger("unilab")


@dataclass
class _Counters:
    """`training_s` is the time spent collecting and learning, over all of the run's commands."""

    env_steps: int = 0
    iterations: int = 0
    training_s: float = 0.0


def train(arguments: Sequence[str], started: float) -> tuple[RunFolder, dict[str, Any]]:
    """`started` is `time.monotonic()` at the start of the command. A mistake leaves no folder."""
    cfg = load_config(arguments)
    require_free(cfg.training.run_dir)
    generated, cfg, counters = _generated(cfg), listed(cfg), _Counters()
    with open_env(cfg) as env:
        learner = _make_learner(cfg, env)
        run = RunFolder.create(cfg)
        with run.locked():
            run.write_record(cfg, env, generated, [["train", *arguments]])
            env.stagger_episodes()
            _learn(run, cfg, env, learner, counters)
    return run, _sum_up(run, counters, started)


def resume(run: RunFolder, arguments: Sequence[str], started: float) -> dict[str, Any]:
    if run.chosen is not None:
        raise RunError(
            f"resume continues from a run's last checkpoint; name its folder, {run.path}"
        )
    with run.locked():
        record, checkpoint = run.record(), run.load_checkpoint()
        stored = checked(record["config"], [], record["config"])
        cfg = resume_config(record["config"], record["generated"], arguments)
        same_catalog = cfg.env.fixed_model_variants == stored.env.fixed_model_variants
        generated, cfg = record["generated"] if same_catalog else _generated(cfg), listed(cfg)
        counters = _Counters(
            checkpoint["env_steps"], checkpoint["iterations"], checkpoint["training_s"]
        )
        if counters.env_steps >= cfg.training.max_env_steps:
            _log.info("The step budget is spent; raise training.max_env_steps to train on.")
            for_evaluation = [
                a for a in arguments if not a.lstrip("+~").startswith(("algo", "training"))
            ]
            return _sum_up(run, counters, started, for_evaluation)
        with open_env(cfg) as env:
            require_same(record["layout"], built_layout(env))
            learner = _make_learner(cfg, env)
            learner.load_state_dict(checkpoint["learner"])
            if cfg.algo.learning_rate != stored.algo.learning_rate:
                learner.optimizer.rate.fill_(cfg.algo.learning_rate)
            if not env.load_state_dict(checkpoint["env"], same_task=cfg.env == stored.env):
                _log.info("The env has changed, so its episodes start afresh.")
                env.stagger_episodes()
            run.write_record(cfg, env, generated, [*record["commands"], ["resume", *arguments]])
            _learn(run, cfg, env, learner, counters)
    return _sum_up(run, counters, started)


def _learn(
    run: RunFolder, cfg: Config, env: ManagerBasedRlEnv, learner: Ppo, counters: _Counters
) -> None:
    """The training loop. It ends with a checkpoint, at the step budget or on a signal."""
    budget = cfg.training.max_env_steps

    def save() -> float:
        content = {**vars(counters), "learner": learner.state_dict(), "env": env.state_dict()}
        save_checkpoint(run.checkpoints, content, cfg.training.keep_checkpoints)
        return time.monotonic()

    info = env.backend.info
    _log.info(
        f"Training {cfg.task} with {cfg.algo.name}: {env.num_envs} envs on {info.name} "
        f"({info.executor} executor, {info.threads} threads), in {run.path}"
    )
    with (
        stop_requests() as stops,
        closing(MetricsLog(run.path, counters.env_steps)) as log,
        progress_bar("Training", budget, counters.env_steps, keep=True) as bar,
    ):
        saved_at = save()
        while counters.env_steps < budget and not stops:
            began = time.monotonic()
            losses = learner.iterate(counters.env_steps / budget)
            metrics = env.pop_log() | {f"learner/{k}": float(v) for k, v in losses.items()}
            took_s, steps = time.monotonic() - began, learner.steps_per_iteration

            bar.set_postfix_str(f"reward {metrics['reward']:.2f}", refresh=False)
            bar.update(min(steps, budget - counters.env_steps))
            counters.env_steps += steps
            counters.iterations += 1
            counters.training_s += took_s
            timing = {"training_s": counters.training_s, "steps_per_s": steps / took_s}
            log.write(counters.env_steps, metrics | timing)
            if time.monotonic() - saved_at >= cfg.training.checkpoint_interval_s:
                saved_at = save()
        save()
    if skipped := int(learner.optimizer.skipped):
        _log.warning(
            f"{skipped} updates were skipped because their loss or gradient was not finite"
        )
    if stops:
        raise Stopped(stops[0], run.path, counters.env_steps)


def _make_learner(cfg: Config, env: ManagerBasedRlEnv) -> Ppo:
    """Also checks whatever only training needs, so that no mistake waits for its end."""
    if unused := set(env.observation_dims) - {"actor", "critic"}:
        raise ConfigError(
            f"env.observations.{unused.pop()} would not be used; a learner reads the groups actor "
            "and critic"
        )
    if not env.rewards.terms:
        raise ConfigError("the task has no rewards to learn from; add a term under env.rewards")
    evaluation = evaluation_config(as_tree(cfg), None)
    with open_env(first_envs(evaluation, 1)) as trial:
        require_same(built_layout(env, "actor"), built_layout(trial, "actor"))
        build_scores(evaluation, trial)
    return Ppo(cfg.algo, env, cfg.training.seed)


def _generated(cfg: Config) -> Tree | None:
    catalog = cfg.env.fixed_model_variants
    return catalog.generate.model_dump() if catalog and catalog.generate else None


def _sum_up(
    run: RunFolder, counters: _Counters, started: float, arguments: Sequence[str] = ()
) -> dict[str, Any]:
    scores = evaluate_run(run, arguments)
    summary = {
        "env_steps": counters.env_steps,
        "wall_s": time.monotonic() - started,
        "training_s": counters.training_s,
        "steps_per_s": counters.env_steps / counters.training_s,
        "eval": scores,
    }
    run.write_summary(summary)
    return summary
