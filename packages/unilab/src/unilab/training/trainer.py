"""Puts a learner together with its env, here or in a collector, and keeps their state."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from unilab.base.env_config import enabled
from unilab.base.errors import ConfigError, RunError
from unilab.base.extras import require_extra
from unilab.base.threads import torch_threads
from unilab.config.loading import as_tree
from unilab.config.schema import Config
from unilab.config.stored import evaluation_config, require_same
from unilab.config.tree import Tree
from unilab.envs.layout import BuiltEnv, built_layout, of_groups
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv, build_env
from unilab.rl.learner import Learner, LearnerSetup, actor_groups, as_read_by, critic_groups
from unilab.rl.ranks import Ranks
from unilab.rl.runtime.placement import Placement
from unilab.rl.runtime.process import Collector
from unilab.rl.runtime.server import ActionServer
from unilab.training.building import first_envs, open_env
from unilab.training.evaluation import build_scores
from unilab.training.mirroring import symmetry_for
from unilab.training.teaching import load_teacher
from unilab.training.tensor_runtime import divide_threads, has_collector

_log = logging.getLogger("unilab")


@dataclass(frozen=True)
class Resumption:
    """A checkpoint, the layout of the env that it came from, and whether the task is the same.

    `chosen` names the options that the backend chose, which bind the training but no evaluation.
    """

    checkpoint: Mapping[str, Any]
    layout: Tree
    same_task: bool
    chosen: Sequence[str]

    def has_state_of(self, ranks: Ranks) -> bool:
        return ranks.rank < len(self.checkpoint["ranks"])

    def of_rank(self, ranks: Ranks) -> Mapping[str, Any]:
        """A rank that the checkpoint does not know starts from the first one's state."""
        saved = self.checkpoint["ranks"]
        return saved[ranks.rank if self.has_state_of(ranks) else 0]


@dataclass(frozen=True)
class Trainer:
    learner: Learner
    envs: ManagerBasedRlEnv | Collector
    built: BuiltEnv

    def state_dict(self) -> dict[str, Any]:
        """All ranks call it, and the first gets the state of all."""
        own: Tree = {"env": self.envs.state_dict(), "rng": self.learner.rng.get_state()}
        if carried := self.learner._carried:
            own["carried"] = {name: tensor.to("cpu", copy=True) for name, tensor in carried.items()}
        return {"learner": self.learner.state_dict(), "ranks": self.learner.ranks.gather(own)}


@contextmanager
def open_trainer(
    cfg: Config, placement: Placement, ranks: Ranks, resumption: Resumption | None = None
) -> Iterator[Trainer]:
    """Also checks whatever only training needs, so that no mistake waits for its end."""
    _require_trainable(cfg)
    threads, seed = divide_threads(cfg, placement, ranks), cfg.training.seed
    make_env = partial(_open_env, cfg, placement.carrier, ranks, threads.physics, resumption)
    envs: ManagerBasedRlEnv | Collector
    with ExitStack() as stack:
        stack.enter_context(torch_threads(threads.learner))
        if has_collector(cfg):
            envs = collector = stack.enter_context(closing(Collector(make_env, BuiltEnv.of)))
            evaluated = _try_the_evaluation(cfg, placement, resumption)  # while it starts
            shape, built = collector.ready()
            shape = as_read_by(cfg.algo, shape)
            serve = partial(ActionServer, collector, shape)
            setup = LearnerSetup(shape, None, seed, placement.learner, ranks, serve)
        else:
            envs = env = stack.enter_context(make_env())
            built, evaluated = BuiltEnv.of(env), _try_the_evaluation(cfg, placement, resumption)
            setup = LearnerSetup(as_read_by(cfg.algo, env), env, seed, placement.learner, ranks)
        teacher = load_teacher(cfg, setup.shape, built.layout)
        setup = replace(setup, _symmetry=symmetry_for(cfg, setup.shape), _teacher=teacher)
        groups, learner = setup.shape.actor_groups, cfg.algo.make_learner(setup)
        require_same(of_groups(built.layout, groups), of_groups(evaluated, groups))
        if resumption is not None:
            _restore(learner, resumption)
            if isinstance(envs, ManagerBasedRlEnv) and envs._is_continued:
                for name, tensor in learner._carried.items():
                    tensor.copy_(resumption.of_rank(ranks)["carried"][name])
        yield Trainer(learner, envs, built)


def _open_env(
    cfg: Config,
    carrier: torch.device,
    ranks: Ranks,
    threads: int,
    resumption: Resumption | None,
) -> ManagerBasedRlEnv:
    """This rank's env, ready to be learned from. A collector calls it in its own process."""
    if carrier.type == "cuda":  # a collector has not chosen its GPU yet
        torch.cuda.set_device(carrier)
    sim, seed = cfg.sim, ranks.seed(cfg.training.seed)
    env = build_env(cfg.env, sim.name, sim.options, seed, carrier, ranks.rank, ranks.size, threads)
    try:
        if resumption is not None:
            require_same(resumption.layout, built_layout(env))
            same = resumption.same_task and len(resumption.checkpoint["ranks"]) == ranks.size
            saved = resumption.of_rank(ranks)["env"]
            if not resumption.has_state_of(ranks):  # or it would repeat the first rank's draws
                saved = saved | {"rng": env.rng.get_state()}
            if env.load_state_dict(saved, same):
                return env
            _log.info("The env has changed, so its episodes start afresh.")
        env.stagger_episodes()
        return env
    except BaseException:
        env.close()
        raise


def _restore(learner: Learner, resumption: Resumption) -> None:
    learner.load_state_dict(resumption.checkpoint["learner"])
    rng = resumption.of_rank(learner.ranks)["rng"]
    is_own = resumption.has_state_of(learner.ranks)
    if is_own and rng.shape == learner.rng.get_state().shape:  # it differs between kinds of device
        learner.rng.set_state(rng)


def _require_trainable(cfg: Config) -> None:
    groups = enabled(cfg.env.observations)
    if unused := set(groups) - {*actor_groups(cfg.algo), *critic_groups(cfg.algo, groups)}:
        raise ConfigError(
            f"env.observations.{unused.pop()} would not be used; name it in algo.actor.groups or "
            "algo.critic.groups, which by default are actor and critic"
        )
    if cfg.algo.actor.func:
        try:
            require_extra("onnx", "exporting algo.actor", "onnxscript")
        except RunError as error:
            _log.warning(f"the run will end without a policy.onnx: {error}")
    if not enabled(cfg.env.rewards) and cfg.algo.name != "distill":
        raise ConfigError("the task has no rewards to learn from; add a term under env.rewards")


def _try_the_evaluation(cfg: Config, placement: Placement, resumption: Resumption | None) -> Tree:
    """Build one env of the evaluation with its scores, and return what a policy meets there."""
    tree = as_tree(cfg)
    for name in resumption.chosen if resumption else ():
        tree["sim"]["options"].pop(name, None)
    evaluation = evaluation_config(tree, None)
    with open_env(first_envs(evaluation, 1), placement) as trial:
        build_scores(evaluation, trial)
        return built_layout(trial)
