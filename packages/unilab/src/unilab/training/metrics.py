"""A run's learning curves, in metrics.jsonl and as TensorBoard events."""

import json
from collections.abc import Mapping
from pathlib import Path

from unilab.base.errors import RunError
from unilab.training.files import replacing, require_format, to_json

FORMAT = 1
METRICS = "metrics.jsonl"


def read_metrics(folder: Path) -> list[dict[str, float | None]]:
    """A row for each iteration. A last line that is being written, or was cut off, is left out."""
    path, rows = folder / METRICS, []
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1], 1):
        try:
            row = json.loads(line)
            require_format(path, row["format"], FORMAT)
            numbers = all(isinstance(value, int | float | None) for value in row.values())
            if not numbers or not {"env_steps", "training_s"} <= row.keys():
                raise ValueError
        except (ValueError, KeyError, TypeError):
            raise RunError(f"line {number} of {path} is damaged; delete that line") from None
        rows.append(row)
    return rows


class MetricsLog:
    """Entries after `env_steps`, which a run that was killed may have left, are dropped."""

    def __init__(self, folder: Path, env_steps: int) -> None:
        from torch.utils.tensorboard import SummaryWriter  # which a reader does without

        path = folder / METRICS
        if path.exists():
            whole = [
                line for line in path.read_text().splitlines(keepends=True) if line[-1] == "\n"
            ]
            with replacing(path) as scratch:
                scratch.write_text(
                    "".join(x for x in whole if json.loads(x)["env_steps"] <= env_steps)
                )
        self._lines = path.open("a", buffering=1)
        self._events = SummaryWriter(str(folder), purge_step=env_steps + 1, flush_secs=10)

    def write(self, env_steps: int, metrics: Mapping[str, float]) -> None:
        self._lines.write(to_json({"format": FORMAT, "env_steps": env_steps, **metrics}) + "\n")
        for name, value in metrics.items():
            self._events.add_scalar(name, value, env_steps)

    def close(self) -> None:
        self._lines.close()
        self._events.close()
