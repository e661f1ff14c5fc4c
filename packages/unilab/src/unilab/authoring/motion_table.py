"""Reads a motion's table of numbers, with or without a header and a column of counts or times."""

import logging
import re
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unilab.base.csv_text import as_number, is_missing, read_lines, split_rows
from unilab.base.errors import ConfigError
from unilab.motion.clip import MAX_FRAMES

_COUNTER = re.compile(
    r"|id|index|unnamed: 0|(frame|step)[ _]?(id|idx|index|no|number)?", re.IGNORECASE
)
_TIME = re.compile(r"(t|time|timestamp)([ _]?[(\[]?s(ec(onds)?)?[)\]]?)?", re.IGNORECASE)

_log = logging.getLogger("unilab")


@dataclass(frozen=True)
class Table:
    """`header` is empty if the file has none. `rows` says where each row of `values` stood.

    `interval_s` is the time from row to row, if the file has a column of times.
    """

    header: list[str]
    values: NDArray[np.float32]
    rows: list[int]
    interval_s: float | None


def read_table(path: Path, width: int, layout: str) -> Table:
    """Every row must have `width` finite numbers. `layout` tells the user what they are."""
    lines, separator = read_lines(path, MAX_FRAMES, width, layout)
    header: list[str] = []
    values, rows, skipped = list[NDArray[np.float32]](), list[int](), 0
    counters: list[float | None] = []
    for row, cells in split_rows(lines, separator):
        if not rows and _is_heading(cells):
            if len(cells) >= width and len(set(cells)) > len(set(header)):  # not a row of units
                header = [cell.lstrip("# ") for cell in cells if cell != "#"]
                counts = _COUNTER.fullmatch(header[0]) or _TIME.fullmatch(header[0])
                skipped = int(len(header) > width and bool(counts))
        elif not cells[0].startswith("# "):
            if len(cells) != skipped + width:
                extra = len(cells) == width + 1 and not rows
                raise ConfigError(
                    f"row {row} has {len(cells)} columns, and needs {skipped + width}: "
                    f"{'a counter, ' * skipped}{layout}"
                    + "; if the first counts frames, head it `frame` or `time`"
                    * extra
                )
            counters += map(as_number, cells[:skipped])
            values.append(_numbers(cells, row, skipped))
            rows.append(row)
    if not rows:
        raise ConfigError(f"it has no rows of numbers; each needs {layout}")
    if header and len(header) != skipped + width:
        raise ConfigError(f"its header has {len(header)} columns, and its rows {skipped + width}")
    interval = _interval(path, np.array(counters, float), rows)
    is_timed = skipped and _TIME.fullmatch(header[0])
    return Table(header[skipped:], np.stack(values), rows, interval if is_timed else None)


def _interval(path: Path, counters: NDArray[np.float64], rows: list[int]) -> float | None:
    """The mean of their usual steps. Warns of the first other step."""
    steps = np.diff(counters)
    if not len(steps) or not np.isfinite(steps).all():
        return None
    usual = np.quantile(steps, 0.5, method="lower")
    is_usual = np.abs(steps - usual) < 0.5 * usual
    for at in np.flatnonzero(~is_usual)[:1]:
        _log.warning(
            f"{path}: the first column jumps from {counters[at]:.12g} to {counters[at + 1]:.12g} "
            f"in row {rows[at + 1]}, and the frames are joined as they stand; fill in or sort "
            "them, or take one part with --frames"
        )
    return float(steps[is_usual].mean()) if is_usual.any() else None


def _is_heading(cells: list[str]) -> bool:
    """Mostly words, or the column numbers that pandas writes for names."""
    filled = [cell for cell in cells if cell]
    data = sum(as_number(cell) is not None or is_missing(cell) for cell in filled)
    return 2 * data <= len(filled) or filled == list(map(str, range(len(filled))))


def _numbers(cells: list[str], row: int, skipped: int) -> NDArray[np.float32]:
    numbers = [as_number(cell) for cell in cells[skipped:]]
    for column, number in enumerate(numbers, skipped):
        if number is None or not isfinite(number) or abs(number) > 1e9:
            found = repr(cells[column][:40]) if cells[column] else "empty"
            raise ConfigError(
                f"row {row}, column {column + 1} is {found}, where a finite number must be; mend it"
            )
    return np.array(numbers, np.float32)
