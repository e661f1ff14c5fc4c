"""The training loop: learn, log, and save now and then. Every rank runs it; the first has a run."""

import logging
import shlex
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import torch

from unilab.base.errors import RunError
from unilab.base.progress import progress_bar
from unilab.config.schema import Config
from unilab.runs.checkpoints import save_checkpoint
from unilab.runs.metrics import start_metrics
from unilab.runs.run_folder import RunFolder
from unilab.training.filming import Filming
from unilab.training.stopping import Stopped, stop_requests
from unilab.training.trainer import Trainer
from unilab.training.wandb_log import open_wandb

_log = logging.getLogger("unilab")


@dataclass
class Counters:
    """`training_s` is the time spent collecting and learning, over all of the run's commands."""

    env_steps: int = 0
    iterations: int = 0
    training_s: float = 0.0


def learn(run: RunFolder | None, cfg: Config, trainer: Trainer, counters: Counters) -> None:
    """It ends with a checkpoint, at the step budget or on a signal."""
    learner, ranks, budget = trainer.learner, trainer.learner.ranks, cfg.training.max_env_steps
    steps = cfg.algo.horizon * cfg.env.num_envs * ranks.size
    log = start_metrics(run.path, counters.env_steps) if run else None
    if run is not None:
        _announce(run, cfg, trainer)
    with (
        _saying_how_to_resume(run),
        stop_requests() as stops,
        open_wandb(run.path if run else None, cfg) as wandb,
        closing(Filming(run, cfg, counters.env_steps)) as filming,
        progress_bar("Training", budget, counters.env_steps, keep=True, shown=bool(run)) as bar,
    ):
        saved_at, signal_number, metrics = time.monotonic(), 0, dict[str, float]()
        while counters.env_steps < budget and not signal_number:
            began = time.monotonic()
            losses = learner.iterate(counters.env_steps / budget)
            metrics = trainer.envs.pop_log() | {f"learner/{k}": float(v) for k, v in losses.items()}
            took_s = time.monotonic() - began

            bar.set_postfix_str(f"reward {metrics.get('reward', 0):.2f}", refresh=False)
            bar.update(min(steps, budget - counters.env_steps))
            counters.env_steps += steps
            counters.iterations += 1
            counters.training_s += took_s
            timing = {"training_s": counters.training_s, "steps_per_s": steps / took_s}
            if log is not None:
                log(counters.env_steps, metrics | timing)
                wandb.write(counters.env_steps, metrics | timing)

            # Whatever one rank wants, all do, and at the same iteration.
            due = time.monotonic() - saved_at >= cfg.training.checkpoint_interval_s
            signal_number, due = ranks.max(torch.tensor([stops[0] if stops else 0, due])).tolist()
            film = filming.is_due(counters.env_steps) and not signal_number
            if due or film or signal_number or counters.env_steps >= budget:
                save_state(run, cfg, trainer, counters)
                saved_at = time.monotonic()
            if film:
                filming.start(counters.env_steps)
        bar.close()
        filming.wait(stops)
    if run is not None and (skipped := int(metrics.get("learner/skipped_updates", 0))):
        _log.warning(
            f"{skipped} updates were skipped because their loss or gradient was not finite"
        )
    if signal_number := signal_number or (stops[0] if stops else 0):  # as during the last save
        raise Stopped(signal_number, run.path if run else None, counters.env_steps)


def save_state(run: RunFolder | None, cfg: Config, trainer: Trainer, counters: Counters) -> None:
    content = {**vars(counters), **trainer.state_dict()}
    if run is not None:
        save_checkpoint(run.checkpoints, content, cfg.training.keep_checkpoints)


@contextmanager
def _saying_how_to_resume(run: RunFolder | None) -> Iterator[None]:
    try:
        yield
    except (RunError, KeyboardInterrupt):
        if run is not None:
            command = f"unilab resume {shlex.quote(str(run.path))}"
            _log.info(f"The checkpoints so far are whole. Continue with: {command}")
        raise


def _announce(run: RunFolder, cfg: Config, trainer: Trainer) -> None:
    info, size = trainer.built.info, trainer.learner.ranks.size
    _log.info(
        f"Training {cfg.task} with {cfg.algo.name} on {trainer.learner.device}: "
        f"{f'{size} ranks of ' * (size > 1)}{cfg.env.num_envs} envs on {info.name} "
        f"({info.executor} executor, {info.threads} thread{'s' * (info.threads > 1)}), "
        f"in {run.path}"
    )
