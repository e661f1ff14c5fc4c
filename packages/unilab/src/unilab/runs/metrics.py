"""A run's learning curves, in metrics.jsonl and as TensorBoard events."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from unilab.base.errors import RunError
from unilab.base.files import replacing, require_format, to_json, writing

FORMAT = 1
METRICS = "metrics.jsonl"


def read_metrics(folder: Path) -> list[dict[str, float | None]]:
    """A row for each iteration. A last line that is being written, or was cut off, is left out."""
    return [row for row, _ in _rows(folder / METRICS)]


def start_metrics(folder: Path, env_steps: int) -> Callable[[int, Mapping[str, float]], None]:
    """Returns a function that logs an iteration, which is in both files when it returns.

    Entries after `env_steps`, which a run that was killed may have left, are dropped.
    """
    # Not its SummaryWriter, whose thread lags behind, and ends in a traceback on a full disk.
    from tensorboard.compat.proto.event_pb2 import Event, SessionLog
    from tensorboard.summary.writer.record_writer import RecordWriter

    path, events = folder / METRICS, folder / f"events.out.tfevents.{time.time():.6f}"

    def add_event(**fields: Any) -> None:
        with writing(events), events.open("ab") as file:
            RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())

    def log(env_steps: int, metrics: Mapping[str, float]) -> None:
        with writing(path), path.open("a") as file:
            file.write(to_json({"format": FORMAT, "env_steps": env_steps, **metrics}) + "\n")
        values = [{"tag": name, "simple_value": value} for name, value in metrics.items()]
        add_event(step=env_steps, summary={"value": values})

    kept = b""
    if path.exists():
        size = sum(size for row, size in _rows(path) if row["env_steps"] <= env_steps)
        kept = path.read_bytes()[:size]
    with replacing(path) as scratch:  # a new file, since the old one may have a second name
        scratch.write_bytes(kept)
    add_event(file_version="brain.Event:2")
    add_event(step=env_steps + 1, session_log={"status": SessionLog.START})  # voids later steps
    return log


def _rows(path: Path) -> Iterator[tuple[dict[str, Any], int]]:
    """Each whole line, and its size in bytes."""
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.endswith(b"\n"):
                return
            try:
                row = json.loads(line)
                require_format(path, row["format"], FORMAT)
                numbers = all(isinstance(value, int | float | None) for value in row.values())
                if not numbers or None in (row["env_steps"], row["training_s"]):
                    raise ValueError
            except (ValueError, KeyError, TypeError):
                raise RunError(f"line {number} of {path} is damaged; delete that line") from None
            yield row, len(line)
