"""Trains a run from its start or from its last checkpoint, then exports, evaluates and sums up.

Under `torchrun` every rank runs this. Only the first writes, shows progress and evaluates.
"""

import logging
import time
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from unilab.base.errors import RunError
from unilab.base.extras import require_extra
from unilab.base.files import SUMMARY, read_field
from unilab.config.loading import checked, listed, load_config
from unilab.config.overrides import Arguments, as_word
from unilab.config.schema import Config
from unilab.config.stored import resume_config
from unilab.config.tree import Tree
from unilab.export.policy_file import export_or_warn
from unilab.rl.ranks import Ranks
from unilab.rl.runtime.placement import Placement
from unilab.runs.run_folder import RunFolder, require_free
from unilab.runs.sources import SOURCES
from unilab.runs.trust import ForeignCode
from unilab.training.evaluation import evaluate_run
from unilab.training.loop import Counters, learn, save_state
from unilab.training.stopping import command_start
from unilab.training.teaching import read_teacher, taught_by
from unilab.training.tensor_runtime import (
    audit_fields,
    claim_hardware,
    hint_at_sharing,
    resolve_training_placement,
)
from unilab.training.trainer import Resumption, Trainer, open_trainer
from unilab.training.wandb_log import open_wandb
from unilab.training.warm_start import Donor, read_donor, start_from

_log = logging.getLogger("unilab")


@dataclass(frozen=True)
class _Start:
    """What a training starts from. A new one has no `run` yet.

    Attributes:
        generated: the `generate` that the catalog of `cfg` was listed from, if any.
        stored: the config that a resumed run has had so far, with its `record`.
    """

    cfg: Config
    generated: Tree | None
    arguments: Arguments
    run: RunFolder | None = None
    record: Tree = field(default_factory=dict)
    stored: Config | None = None
    donor: Donor | None = None


def train(arguments: Arguments, foreign_code: ForeignCode = "ask") -> Path:
    """Returns the run's folder. A mistake leaves none."""
    began, cfg = time.monotonic(), load_config(arguments)
    teacher, donor = read_teacher(cfg, foreign_code), read_donor(cfg, foreign_code)
    if teacher or donor:
        cfg = load_config(arguments)  # so that terms come from the task's own code again
    if teacher:
        cfg = taught_by(teacher, cfg)
    start = _Start(cfg, _generated(cfg), arguments, donor=donor)
    return _run(start, Ranks.from_environment(), began)


def resume(run: RunFolder, arguments: Arguments) -> Path:
    """Every rank reads the run's config and sources, and gets its checkpoint from the first."""
    if run.chosen is not None:
        raise RunError(
            f"resume continues from a run's last checkpoint; name its folder, {run.path}"
        )
    began, ranks = time.monotonic(), Ranks.from_environment()
    with run.locked() if ranks.is_first else nullcontext():
        record = run.record()
        tree, generated = record["config"], record["generated"]
        stored, cfg = checked(tree), resume_config(tree, generated, arguments)
        teacher = (
            tree["algo"].get("teacher") if stored.algo.name == "distill" else run.path / SOURCES
        )
        if not (teacher and Path(teacher).resolve().is_relative_to(run.path / SOURCES)):
            raise RunError(
                f"the teacher of {run.path} is not in its {SOURCES}/; restore the record"
            )
        if threads := run.asked_threads(cfg.sim.name):
            cfg = resume_config(tree, generated, [*threads, *arguments])
        if cfg.env.fixed_model_variants != stored.env.fixed_model_variants:
            generated = _generated(cfg)
        return _run(_Start(cfg, generated, arguments, run, record, stored), ranks, began)


def _run(start: _Start, ranks: Ranks, began: float) -> Path:
    placement, for_evaluation = _place(start.cfg, ranks), list[str | tuple[str, Any]]()
    own = start.run if ranks.is_first else None  # the run, on the rank that writes
    with ExitStack() as held:
        with ranks.joined(placement.learner):
            if ranks.is_first and own is None:
                require_free(start.cfg.training.run_dir)
            cfg = listed(start.cfg)
            saved = ranks.from_first(own.load_checkpoint() if own and own.has_begun else {})
            counters = Counters(**{f.name: saved[f.name] for f in fields(Counters) if saved})
            if counters.env_steps >= cfg.training.max_env_steps:
                for_evaluation = _with_the_budget_spent(cfg, start)
            else:
                with open_trainer(cfg, placement, ranks, _resumption(cfg, start, saved)) as trainer:
                    if start.donor is not None:
                        start_from(start.donor, cfg, trainer.learner)
                    if start.stored is None and ranks.is_first:
                        own = held.enter_context(RunFolder.create(cfg))
                    _begin(own, cfg, start, trainer, counters, placement)
                    learn(own, cfg, trainer, counters)
                del trainer  # and its buffers, before the evaluation
            path = ranks.from_first(own.path if own else Path())
        if own is not None:
            _sum_up(own, cfg, counters, command_start.get() or began, for_evaluation)
    return path


def _begin(
    run: RunFolder | None,
    cfg: Config,
    start: _Start,
    trainer: Trainer,
    counters: Counters,
    placement: Placement,
) -> None:
    """Write the record, and a checkpoint.

    That comes first if the record could not make it again, so that a command that fails in between
    can be given again.
    """
    if start.stored is not None and cfg.algo.learning_rate != start.stored.algo.learning_rate:
        trainer.learner.set_learning_rate(cfg.algo.learning_rate)
    if saves_first := bool(start.stored or start.donor):
        save_state(run, cfg, trainer, counters)
    if run is not None:
        words = ["resume" if start.run else "train", *map(as_word, start.arguments)]
        commands = [*start.record.get("commands", ()), words]
        origin = start.donor.origin if start.donor else start.record.get("init_from")
        audit = audit_fields(cfg, placement, trainer.learner.ranks) | {"init_from": origin}
        run.write_record(cfg, trainer.built, audit, start.generated, commands)
    if not saves_first:
        save_state(run, cfg, trainer, counters)


def _resumption(cfg: Config, start: _Start, saved: Tree) -> Resumption | None:
    if not saved or start.stored is None:
        return None
    same_task = cfg.env == start.stored.env
    return Resumption(saved, start.record["layout"], same_task, start.record["chosen_by_backend"])


def _with_the_budget_spent(cfg: Config, start: _Start) -> list[str | tuple[str, Any]]:
    """The overrides that are left for the evaluation."""
    if start.stored and (cfg.env, cfg.eval.env) != (start.stored.env, start.stored.eval.env):
        raise RunError(
            "the step budget is spent, so nothing would be trained in the changed env; "
            "raise training.max_env_steps, or score the policy there with `unilab eval`"
        )
    _log.info("The step budget is spent; raise training.max_env_steps to train on.")
    return [
        a for a in start.arguments if not as_word(a).lstrip("+~").startswith(("algo", "training"))
    ]


def _place(cfg: Config, ranks: Ranks) -> Placement:
    if cfg.training.wandb:
        require_extra("wandb", "training.wandb", "wandb")
    placement = resolve_training_placement(cfg, ranks)
    claim_hardware(cfg, placement)
    hint_at_sharing(cfg, placement, ranks)
    return placement


def _generated(cfg: Config) -> Tree | None:
    catalog = cfg.env.fixed_model_variants
    return catalog.generate.model_dump() if catalog and catalog.generate else None


def _summed_up_at(run: RunFolder) -> int:
    with suppress(RunError, TypeError):  # a damaged summary is not worth keeping
        return int(read_field(run.path / SUMMARY, "env_steps"))
    return 0


def _sum_up(
    run: RunFolder, cfg: Config, counters: Counters, started: float, arguments: Arguments
) -> None:
    policy = export_or_warn(run)
    devices = cfg.training._device_overrides()
    scores = evaluate_run(run, [*run.asked_threads(cfg.sim.name), *arguments, *devices])
    summary = {
        "env_steps": counters.env_steps,
        "wall_s": time.monotonic() - started,
        "training_s": counters.training_s,
        "steps_per_s": counters.env_steps / counters.training_s,
        "policy": policy,
        "eval": scores,
    }
    if _summed_up_at(run) > counters.env_steps:
        _log.warning(f"{SUMMARY} is of a longer training than this one, and is kept")
    else:
        run.write_summary(summary)
    with open_wandb(run.path, cfg) as wandb:
        wandb.write_scores(scores)
