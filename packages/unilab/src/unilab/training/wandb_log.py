"""Mirrors a run's metrics and scores to Weights & Biases, if `training.wandb` is set.

All that W&B writes is in the run's `wandb/`, with the id that lets a resume continue the same W&B
run. No fault of W&B's ends a training.
"""

import logging
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from unilab.base.files import replacing
from unilab.config.schema import Config, WandbCfg
from unilab.process_context import environment

_log = logging.getLogger("unilab")


class WandbLog:
    """Does nothing without W&B's `run`."""

    def __init__(self) -> None:
        self.run: Any = None

    def write(self, env_steps: int, metrics: Mapping[str, float]) -> None:
        with self.guarded():
            if self.run is not None:
                self.run.log(dict(metrics), step=env_steps, commit=True)

    def write_scores(self, scores: Mapping[str, Any]) -> None:
        with self.guarded():
            if self.run is not None:
                self.run.summary.update(
                    {f"eval/{name}": value for name, value in scores.items() if name != "variants"}
                )

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.run = None
            _log.warning(f"W&B has failed ({error}); the run's folder still gets everything")


@contextmanager
def open_wandb(folder: Path | None, cfg: Config) -> Iterator[WandbLog]:
    """`folder` is the run's, or None on a rank that does not write."""
    log = WandbLog()
    if folder is None or cfg.training.wandb is None:
        yield log
        return
    own = folder / "wandb"
    variables = {f"WANDB_{kind.upper()}_DIR": str(own / kind) for kind in ("cache", "data")}
    variables["WANDB_SILENT"] = "true"
    variables["WANDB_ERROR_REPORTING"] = os.environ.get("WANDB_ERROR_REPORTING", "false")
    with environment(**variables):
        with log.guarded():
            log.run = _start(folder, cfg, cfg.training.wandb)
            _log.info(f"W&B: {f'offline, in {own}' if log.run.offline else log.run.url}")
        exit_code = 1
        try:
            yield log
            exit_code = 0
        finally:
            with log.guarded():
                if log.run is not None:
                    log.run.finish(exit_code)
            with log.guarded():
                import wandb

                wandb.teardown(exit_code)  # its service, or a sweep's next job would log here


def _start(folder: Path, cfg: Config, wanted: WandbCfg) -> Any:
    import wandb

    id_file = folder / "wandb" / "id"
    if not id_file.exists():
        with replacing(id_file) as scratch:
            scratch.write_text(secrets.token_hex(6))
    is_job = folder.name.isdigit()  # of a sweep
    settings = wandb.Settings(
        console="off",
        symlink=False,
        disable_git=True,
        # Its monitor of the machine would take time from the physics, and probes the network.
        x_disable_stats=True,
        x_disable_meta=True,
        x_disable_machine_info=True,
    )

    def start(mode: Any) -> Any:
        return wandb.init(
            entity=wanted.entity,
            project=wanted.project,
            dir=folder,
            id=id_file.read_text().strip(),
            name=f"{folder.parent.name}/{folder.name}" if is_job else folder.name,
            group=folder.parent.name if is_job else None,
            config=cfg.model_dump(mode="json", exclude={"env": {"fixed_model_variants"}}),
            allow_val_change=True,
            mode=mode,
            resume="allow",
            settings=settings,
        )

    try:
        return start(wanted.mode)
    except wandb.Error as error:
        if wanted.mode == "offline":
            raise
        _log.warning(f"W&B logs offline, for `wandb sync` to upload, because of this: {error}")
        wandb.teardown()
        return start("offline")
