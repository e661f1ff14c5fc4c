"""Splits a table as programs and spreadsheets save it. Rows count from 1, as lines do."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from unilab.base.errors import ConfigError
from unisim import decode_text

MAX_BYTES = 256 * 2**20

_SEPARATORS = ",;\t| "
_MISSING = re.compile(r"#N/?[ABDV]|#[A-Z/0]+[!?]|N/?A|NULL|None", re.IGNORECASE)
_ROWS_SAMPLED = 100
_MAX_CELL_CHARACTERS = 1000


def read_lines(path: Path, max_rows: int, width: int, layout: str) -> tuple[list[str], str]:
    """Its lines, and the separator that makes the most numbers of them."""
    if path.stat().st_size > MAX_BYTES:
        raise ConfigError(f"it is over the limit of {MAX_BYTES >> 20} MB; split it")
    text = decode_text(path.read_bytes()).replace("\N{MINUS SIGN}", "-").replace("\xa0", " ")
    if "\0" in text:
        raise ConfigError("it is not text; save it as CSV in UTF-8")
    most = max_rows + _ROWS_SAMPLED
    lines = re.split(r"\r\n?|\n", text, maxsplit=2 * most)  # a blank line may follow each row
    filled = list(filter(str.strip, lines))
    if len(filled) > most or len(lines) > 2 * most:
        raise ConfigError(f"it has too many rows, and the limit is {max_rows:,}; split it")
    if any(len(line) > _MAX_CELL_CHARACTERS * (width + 1) for line in filled):
        raise ConfigError(f"it has a very long line; each frame needs a line with {layout}")

    def numbers(separator: str) -> int:
        rows = split_rows(filled[:_ROWS_SAMPLED], separator)
        return sum(as_number(cell) is not None for _, cells in rows for cell in cells)

    return lines, max(_SEPARATORS, key=numbers)


def split_rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, without empty cells at their ends."""
    for row, line in enumerate(lines, 1):
        try:
            cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
        except csv.Error:  # a cell of many kilobytes, as with the wrong separator
            cells = [line]
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield row, cells


def as_number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def is_missing(cell: str) -> bool:
    """Whether it is a program's word for no value."""
    return bool(_MISSING.fullmatch(cell))
