"""`unilab train --multirun`: Hydra's sweeper and launchers, with one training for each job.

Every job's config is checked here first. So a mistake in the last job costs no training. Hydra can
set a job's environment in many ways, so each job checks that ADR-0019's opt-in is the shell's.
"""

import logging
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf

from unilab.base.errors import ConfigError
from unilab.base.files import RECORD, SUMMARY, read_field, writing
from unilab.config.loading import load_config
from unilab.config.paths import literal
from unilab.process_context import (
    CUDA_LEARNER_CPU_CARRIER_OPT_IN,
    cuda_learner_cpu_carrier_opted_in,
    environment,
)
from unilab.rl.ranks import Ranks
from unilab.runs.run_folder import claimed
from unilab.runs.trust import ForeignCode
from unilab.training.runner import train
from unilab.training.stopping import Stopped, as_command
from unilab.training.tensor_runtime import resolve_training_placement

MAX_JOBS = 1000

_QUIET = ["hydra.output_subdir=null", "hydra/job_logging=none", "hydra/hydra_logging=none"]
_NOT_BY_A_KEY = (
    f"no config key may set {CUDA_LEARNER_CPU_CARRIER_OPT_IN} (ADR-0019); set it in the shell "
    "that runs this command"
)

_log = logging.getLogger("unilab")


def sweep(
    arguments: Sequence[str], report: Callable[[Path], None], foreign_code: ForeignCode = "ask"
) -> dict[str, Any]:
    """Job `n` is the run `<training.run_dir>/n`. `hydra` keys and groups go to Hydra.

    Returns each job's evaluation, under its number and its swept values.
    """
    for_hydra = [word for word in arguments if word.lstrip("+~").startswith(("hydra.", "hydra/"))]
    ours = [word for word in arguments if word not in for_hydra]
    if CUDA_LEARNER_CPU_CARRIER_OPT_IN in " ".join(for_hydra):
        raise ConfigError(_NOT_BY_A_KEY)
    if Ranks.from_environment().size > 1:
        raise ConfigError("a sweep cannot run under torchrun; start one torchrun for each job")
    choices = [_choices(word) for word in ours]
    if (count := prod(map(len, choices))) > MAX_JOBS:
        raise ConfigError(
            f"that is {count:,} jobs, over the limit of {MAX_JOBS:,}; split the sweep"
        )
    folders, labels = set(), []
    for job in product(*choices):
        labels.append(" ".join(word for word in job if word not in ours))
        cfg = load_config(job)
        resolve_training_placement(cfg)
        folders.add(cfg.training.run_dir)
    if len(folders) > 1:
        raise ConfigError("training.run_dir is the folder of the whole sweep; give it one value")

    swept = [word for word, values in zip(ours, choices, strict=True) if values != [word]]

    @hydra.main(version_base="1.3")
    def launch(_: object) -> None:
        job = HydraConfig.get()
        runtime: Any = OmegaConf.to_container(job.runtime)  # as it is: a folder's name may hold ${
        run_job(job.overrides.task, runtime["output_dir"])

    words = [(word, word in swept) for word in ours]
    run_job = partial(_run_job, words, cuda_learner_cpu_carrier_opted_in(), report, foreign_code)
    with claimed(folders.pop(), "sweep") as folder, writing(folder):
        place = "hydra.sweep.dir='{}'".format(literal(str(folder)).replace("'", r"\'"))
        argv = ["unilab", "--multirun", *_QUIET, place, *for_hydra]
        argv += [f"++{word.lstrip('+')}" for word in swept]
        own_argv, sys.argv = sys.argv, argv  # Hydra reads no other
        try:
            with environment(HYDRA_FULL_ERROR="1"):
                launch()
        except HydraException as error:
            raise ConfigError(f"Hydra: {str(error).strip().splitlines()[0]}") from error
        except (Stopped, KeyboardInterrupt):
            if waiting := [
                j for n, j in enumerate(labels) if not (folder / f"{n}/{RECORD}").exists()
            ]:
                _log.warning(
                    f"{len(waiting)} of the {count} jobs have not begun, from {waiting[0]} on; "
                    "train them in a new sweep"
                )
            raise
        finally:
            sys.argv = own_argv
    return {
        f"{n}: {label}": scores
        for n, label in enumerate(labels)
        if (scores := read_field(folder / str(n) / SUMMARY, "eval"))  # else it is only queued
    }


def _run_job(
    words: list[tuple[str, bool]],
    opted_in: bool,
    report: Callable[[Path], None],
    foreign_code: ForeignCode,
    chosen: Sequence[str],
    folder: str,
) -> None:
    """`words` are the sweep's arguments, and whether each is swept. `chosen` has their values."""
    if cuda_learner_cpu_carrier_opted_in() and not opted_in:
        raise ConfigError(_NOT_BY_A_KEY)
    if len(chosen) != sum(is_swept for _, is_swept in words):
        raise ConfigError("give a sweep's values as arguments, not in hydra.sweeper.params")
    values = iter(chosen)
    arguments = [next(values).lstrip("+") if is_swept else word for word, is_swept in words]
    _log.info(f"Job with {' '.join(word.lstrip('+') for word in chosen)}")
    try:
        with as_command(time.monotonic()):
            report(train([*arguments, f"training.run_dir={folder}"], foreign_code))
    except Exception as error:  # Hydra goes on, and at the end raises only the first
        _log.warning(f"the job in {folder} has failed: {error}")
        raise


def _choices(word: str) -> list[str]:
    """The arguments that a sweep such as `a=1,2` or `a=range(3)` stands for; else just `word`."""
    try:
        parsed = OverridesParser.create().parse_override(word)
    except HydraException:
        return [word]
    if not parsed.is_sweep_override():
        return [word]
    if not (parsed.is_choice_sweep() or parsed.is_range_sweep()):
        raise ConfigError(f"{word}: list the values, as a,b,c or range(start,stop,step)")
    values = zip(range(MAX_JOBS + 1), parsed.sweep_string_iterator(), strict=False)
    return [f"{parsed.key_or_group}={value}" for _, value in values]
