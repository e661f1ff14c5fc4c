"""Reads a log's columns by name, from CSV or NPZ. An empty cell is NaN."""

import logging
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from math import pi
from pathlib import Path

import numpy as np

from unilab.base.csv_text import MAX_BYTES, as_number, is_missing, read_lines, split_rows
from unilab.base.errors import ConfigError
from unilab.identification.stand import Floats

MAX_ROWS, MAX_COLUMNS = 1_000_000, 2000

FIELDS = {
    "target": ("cmd", "command", "q_des", "q_target", "target_pos", "pos_target"),
    "pos": ("position", "q", "angle", "qpos"),
    "vel": ("velocity", "dq", "qvel"),
    "target_vel": ("dq_des", "dq_target", "vel_target"),
    "target_torque": ("tau_ff", "tau_des", "torque_target"),
    "kp": ("stiffness",),
    "kd": ("damping",),
}
"""What a log may hold for a joint, and the other names of each."""

TIME = ("", "time")
UNITS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "mm": 1e-3, "mm/s": 1e-3}
UNITS |= {"deg": pi / 180, "°": pi / 180, "deg/s": pi / 180, "°/s": pi / 180, "rpm": pi / 30}
UNITS |= dict.fromkeys(("rad", "rad/s", "m", "m/s", "n", "nm", "nm/rad", "nms/rad"), 1.0)

_WITH_UNIT = re.compile(r"(.*?)(?:\s*[(\[](.*)[)\]]|_(s|ms|us|ns|rad|deg))?", re.DOTALL)
_GAINS = ("kp", "kd")
_TORQUE = re.compile(r"(?<![a-z])(tau|torque|effort)(?![a-z])(?!.?(est|meas))", re.IGNORECASE)
_FORM = "it needs `time`, and for each joint JOINT.target and JOINT.pos"

_log = logging.getLogger("unilab")

Columns = dict[tuple[str, str], Floats]


def read_columns(path: Path, joints: Sequence[str]) -> Columns:
    """By (joint, field), in SI units if a heading states another. Other columns are ignored."""
    if not path.is_file():
        raise ConfigError("there is no such file; name a CSV or NPZ file")
    known = {_plain(name): TIME for name in ("time", "t", "timestamp", "stamp")}
    known |= {word: ("", gain) for gain in _GAINS for word in (gain, *FIELDS[gain])}
    for shorten in (True, False):  # a joint's whole name wins
        for joint, field in ((joint, field) for joint in joints for field in FIELDS):
            name = joint.removesuffix("_joint") if shorten else joint
            for word in (field, *FIELDS[field]):
                known[_plain(f"{name} {word}")] = known[_plain(f"{word} {name}")] = joint, field

    def meaning(heading: str) -> tuple[tuple[str, str] | None, str]:
        parts = _WITH_UNIT.fullmatch(heading.strip())
        assert parts is not None
        return known.get(_plain(parts[1])), re.sub(r"[\s·*]", "", parts[2] or parts[3] or "s")

    torques = []

    def is_known(heading: str) -> bool:
        if not (known := meaning(heading)[0] is not None) and _TORQUE.search(heading):
            torques.append(heading)
        return known

    given = _from_npz(path) if path.suffix.lower() == ".npz" else _from_csv(path, is_known)
    columns, headings = Columns(), dict[tuple[str, str], str]()
    for heading, values in given:
        key, unit = meaning(heading)
        if not is_known(heading) or key is None:
            continue
        if key in columns:
            raise ConfigError(f"{headings[key]!r} and {heading!r} mean the same; keep one")
        if unit.lower() not in UNITS:
            raise ConfigError(f"the unit of {heading!r} is unknown; use one of {', '.join(UNITS)}")
        values = np.where(np.isfinite(values), values, np.nan)
        columns[key], headings[key] = values * UNITS[unit.lower()], heading
    if TIME not in columns or not any(field == "pos" for _, field in columns):
        raise ConfigError(f"{_FORM}, such as {joints[0]}.pos; rename its columns")
    if len({len(values) for values in columns.values()}) > 1:
        raise ConfigError("its arrays differ in length; give each a value for every time")
    if torques:
        _log.warning(
            f"{torques[0]!r} and any like it are not used; if that torque was commanded, and not "
            "measured, call it JOINT.target_torque"
        )
    shared = {gain: columns.pop(("", gain)) for gain in _GAINS if ("", gain) in columns}
    return {(joint, gain): v for joint in joints for gain, v in shared.items()} | columns


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name).strip().casefold()


def _from_csv(path: Path, is_known: Callable[[str], bool]) -> list[tuple[str, Floats]]:
    lines, separator = read_lines(path, MAX_ROWS, MAX_COLUMNS, "a time and the joints' values")
    rows = split_rows(lines, separator)
    header = next((cells for _, cells in rows if sum(map(is_known, cells)) > 1), [])
    wanted = [place for place, heading in enumerate(header) if is_known(heading)]
    table = []
    for row, cells in rows:
        if cells == header or (cells[0].startswith("#") and not is_missing(cells[0])):
            continue
        if len(cells) > len(header):
            raise ConfigError(
                f"row {row} has {len(cells)} columns, and the header {len(header)}; mend it"
            )
        cells += [""] * (len(header) - len(cells))
        numbers = [as_number(cells[place]) for place in wanted]
        for place, number in zip(wanted, numbers, strict=True):
            if number is None and cells[place] and not is_missing(cells[place]):
                raise ConfigError(
                    f"row {row} has {cells[place][:40]!r} under {header[place]!r}, where a number "
                    "must be; mend it, or leave the cell empty"
                )
        table.append(np.array(numbers, float))
    values = np.reshape(table, (len(table), len(wanted))).T
    return [(header[place], column) for place, column in zip(wanted, values, strict=True)]


def _from_npz(path: Path) -> list[tuple[str, Floats]]:
    """An array is one column, or has one for each of `joint_names`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 4 * MAX_BYTES:
                raise ConfigError(f"it unpacks to over {MAX_BYTES >> 18} MB; save a part of it")
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise ConfigError(
            f"it cannot be read ({error}); save numbers and text with numpy.savez"
        ) from error
    names, columns = np.ravel(arrays.pop("joint_names", [])).astype(str), []
    gains = [word for gain in _GAINS for word in (gain, *FIELDS[gain])]
    rows = max((len(each) for each in arrays.values() if np.ndim(each)), default=0)
    for key, array in arrays.items():
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "fiu":
            continue
        if key in gains and array.shape in ((), names.shape):  # the same at all times
            array = np.broadcast_to(array, (rows, *array.shape))
        if not array.ndim:
            continue
        if len(array) > MAX_ROWS:
            raise ConfigError(f"it has too many rows, and the limit is {MAX_ROWS:,}; split it")
        if array.shape[1:] == (len(names),):
            columns += [
                (f"{name}.{key}", array[:, i].astype(float)) for i, name in enumerate(names)
            ]
        elif array.size == len(array):
            columns.append((key, array.ravel().astype(float)))
        elif key in FIELDS:
            raise ConfigError(
                f"`{key}` has the shape {array.shape}, and `joint_names` {len(names)} names; it "
                "needs a row for each time, and a column for each name"
            )
    return columns
