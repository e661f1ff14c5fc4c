"""Reads runs for comparison: their curves and their scores. It needs neither torch nor their code.

A run may still be training, or have been killed in the middle of a line.
"""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unilab.base.errors import RunError
from unilab.base.files import RECORD, SUMMARY, read_field
from unilab.runs.metrics import METRICS, read_metrics

Scores = dict[str, dict[str, float | None]]
"""For each variant or family, its value of each score."""


@dataclass(frozen=True)
class Curves:
    """Each of `columns` has a value for each iteration: NaN where there was none."""

    label: str
    columns: dict[str, NDArray[np.float64]]
    variants: Scores
    families: Scores


def read_runs(given: Sequence[Path]) -> list[Curves]:
    """Each of `given` is a run, or a folder with runs up to two levels down, such as a sweep's."""
    found = {run.resolve(): None for path in given for run in _runs_in(path.expanduser())}
    runs = []
    for folder, label in zip(found, _labels(list(found)), strict=True):
        rows = read_metrics(folder)
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: np.array([row.get(name) for row in rows], float) for name in names}
        scores = read_field(folder / SUMMARY, "eval") or {}
        runs.append(Curves(label, columns, scores.get("variants", {}), scores.get("families", {})))
    return runs


def _runs_in(path: Path) -> list[Path]:
    if (path / METRICS).is_file():
        return [path]
    if not path.exists():
        raise RunError(f"{path} does not exist; name a folder that `unilab train` made")
    inside = [file.parent for depth in ("*", "*/*") for file in path.glob(f"{depth}/{METRICS}")]
    if not inside:
        raise RunError(f"{path} holds no {METRICS}; name a run's folder, or a folder of runs")
    return sorted(inside, key=lambda run: re.sub(r"\d+", lambda n: n[0].zfill(20), str(run)))


def _labels(folders: Sequence[Path]) -> list[str]:
    """As much of each path as tells them apart. A sweep's job also gets the values it was given."""
    top = Path(os.path.commonpath([folder.parent for folder in folders]))
    commands = {
        folder: (read_field(folder / RECORD, "commands") or [[]])[0]
        for folder in folders
        if folder.name.isdigit()
    }
    uses = Counter(word for words in commands.values() for word in set(words))
    labels = []
    for folder in folders:
        own = [word for word in commands.get(folder, ()) if uses[word] < len(commands)]
        own = [word for word in own if not word.startswith("training.run_dir=")]
        labels.append(" ".join([str(folder.relative_to(top)), *own]))
    return labels
