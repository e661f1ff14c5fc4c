"""A robot's log, checked against its model: what was commanded when, and what the joints did.

A row holds the reading at its time, and the command that was sent then and held until the next.
Commands and readings may stand in different rows.
"""

import logging
from dataclasses import dataclass, replace
from math import degrees, pi
from pathlib import Path

import numpy as np

from unilab.base.errors import ConfigError, naming
from unilab.identification.log_file import TIME, Columns, read_columns
from unilab.identification.stand import Floats, Stand
from unisim import ActuatorPlan

GAP_S = 0.1
"""No command is made up for a longer silence, and rows cannot be further apart."""

_GLITCH = 10.0  # times a column's usual range
_COMMANDS = ("target", "target_vel", "target_torque")
_SPEED_UNITS = {"deg/s": 180 / pi, "rpm": 30 / pi, "mm/s": 1000.0}

_log = logging.getLogger("unilab")


@dataclass(frozen=True)
class Log:
    """`controls` has a column for each of `drives`. `readings` has their positions, and then, if
    the log has them, their speeds. Times count from the log's start.
    """

    drives: tuple[ActuatorPlan, ...]
    control_times: Floats
    controls: Floats
    reading_times: Floats
    readings: Floats

    @property
    def joints(self) -> list[str]:
        return [drive.joints[0] for drive in self.drives]


def read_log(path: Path, stand: Stand) -> Log:
    with naming(path):
        return _checked(read_columns(path, list(stand.joints)), stand)


def _checked(columns: Columns, stand: Stand) -> Log:
    columns = {key: v for key, v in columns.items() if key == TIME or np.isfinite(v).any()}
    commanded = {joint for joint, field in columns if field in _COMMANDS}
    joints = [name for name in stand.joints if name in commanded and (name, "pos") in columns]
    if not joints:
        raise ConfigError(
            "no joint has both a command and readings; add JOINT.target and JOINT.pos"
        )
    if absent := [name for name in stand.drives or stand.joints if name not in joints]:
        _log.warning(
            f"the log lacks a command or a position of {', '.join(absent)}; these joints are taken "
            "to be still, in the default pose"
        )
    times = _times(columns[TIME])
    order = np.argsort(times, kind="stable")
    times, columns = times[order], {key: values[order] for key, values in columns.items()}
    commands = [key for key in columns if key[0] in joints and key[1] in _COMMANDS]
    sent = times[np.isfinite([columns[key] for key in commands]).all(0)]
    if is_sparse := len(sent) < 10 or np.nanmedian(np.diff(sent)) > GAP_S:
        columns |= {key: _held(columns[key]) for key in commands}
    drives, controls = zip(*(_control(columns, name, stand) for name in joints), strict=True)
    whole = _whole_rows(times, np.column_stack(controls), "commands")
    fields = ("pos", "vel") if all((name, "vel") in columns for name in joints) else ("pos",)
    readings = np.column_stack([columns[name, field] for field in fields for name in joints])
    log = Log(
        drives,
        *(whole if is_sparse else _filled(*whole)),
        *_whole_rows(times, _aligned(times, _without_glitches(readings)), "readings"),
    )
    for place, name in enumerate(joints):
        _require_units(log, place, name, stand)
    return log


def _times(times: Floats) -> Floats:
    rows = np.flatnonzero(np.isfinite(times))
    steps = np.diff(times[rows])
    if not (steps > 0).any():
        raise ConfigError(
            "its time does not advance; it needs rows from the earliest to the latest"
        )
    if (usual := np.median(steps[steps > 0])) > GAP_S:
        unit = "ms" if usual < 100 else "us" if usual < 1e5 else "ns"
        raise ConfigError(
            f"its rows are {usual:g} apart in time, which looks like {unit} and not seconds; head "
            f"the column `time [{unit}]`, or log at least {1 / GAP_S:g} rows a second"
        )
    for at in np.flatnonzero(steps < -GAP_S)[:1]:
        raise ConfigError(
            f"its time goes back from {times[rows[at]]:.12g} to {times[rows[at + 1]]:.12g}; sort "
            "the rows, or keep one recording"
        )
    return np.asarray(times - times[rows].min())


def _control(columns: Columns, joint: str, stand: Stand) -> tuple[ActuatorPlan, Floats]:
    """The actuator and control that give kp (target - pos) + kd (target_vel - vel) + torque."""
    known = stand.drives.get(joint, ActuatorPlan((joint,), "torque"))
    target, speed, torque = (columns.get((joint, field)) for field in _COMMANDS)
    usual = np.ones(len(columns[TIME]), bool)
    gains = []
    for field, planned, is_used in (
        ("kp", known.stiffness, target is not None),
        ("kd", known.damping, target is not None or speed is not None),
    ):
        if (logged := columns.get((joint, field))) is not None:
            values, counts = np.unique(logged[np.isfinite(logged)], return_counts=True)
            gains.append(float(values[counts.argmax()]))
            usual &= np.isnan(logged) | np.isclose(logged, gains[-1], rtol=0.01)
        elif is_used and known.kind == "torque":
            raise ConfigError(
                f"the gains of {joint} are unknown; add the columns {joint}.kp and {joint}.kd, or "
                "name a task that has them with --task"
            )
        else:
            gains.append(float(planned) if is_used and isinstance(planned, float) else 0.0)
    kp, kd = gains
    if min(gains) < 0 or (kp and target is None) or not (kp or kd or torque is not None):
        raise ConfigError(
            f"{joint} has the gains {kp:g} and {kd:g}, which do not suit its commands; log the "
            "gains and the target that the robot used"
        )
    terms = ((kp, target), (kd, speed), (1.0, torque))
    effort = sum((gain * v for gain, v in terms if v is not None), np.zeros(len(usual)))
    drive = replace(
        known,
        kind="position" if kp else "velocity" if kd else "torque",
        stiffness=kp or None,
        damping=kd if kp or kd else None,
    )
    return drive, np.where(usual, effort / (kp or kd or 1.0), np.nan)


def _held(values: Floats) -> Floats:
    """A command that is logged only when it changes, in every row from its first."""
    return np.asarray(values[np.maximum.accumulate(np.isfinite(values) * np.arange(len(values)))])


def _without_glitches(readings: Floats) -> Floats:
    low, high = np.nanquantile(readings, [0.02, 0.98], axis=0)
    reach = _GLITCH * (high - low + 1)
    return np.where((readings < low - reach) | (readings > high + reach), np.nan, readings)


def _aligned(times: Floats, readings: Floats) -> Floats:
    """If the joints report in rows of their own, all at the times of the first."""
    known = np.isfinite(readings) & np.isfinite(times)[:, None]
    if 2 * known.all(1).sum() >= known[:, 0].sum():
        return readings
    pairs = zip(readings.T, known.T, strict=True)
    between = [np.interp(times, times[rows], v[rows], np.nan, np.nan) for v, rows in pairs]
    return np.where(known[:, :1], np.column_stack(between), np.nan)


def _whole_rows(times: Floats, values: Floats, what: str) -> tuple[Floats, Floats]:
    """In order of time, and each time once."""
    whole = np.flatnonzero(np.isfinite(times) & np.isfinite(values).all(1))
    times, first = np.unique(times[whole], return_index=True)
    if len(times) < 10:
        raise ConfigError(f"only {len(times)} rows have the {what} of all joints; record more")
    return times, values[whole[first]]


def _filled(times: Floats, controls: Floats) -> tuple[Floats, Floats]:
    """With a guess for the commands of rows that were dropped here and there."""
    steps = np.diff(times)
    usual = np.median(steps)
    counts = np.where((steps > 1.75 * usual) & (steps <= GAP_S), np.round(steps / usual), 1)
    rows = np.concatenate([[0], np.cumsum(counts)])
    every = np.arange(rows[-1] + 1)
    filled = np.column_stack([np.interp(every, rows, column) for column in controls.T])
    return np.interp(every, rows, times), filled


def _require_units(log: Log, place: int, joint: str, stand: Stand) -> None:
    is_hinge, (low, high) = stand.joints[joint].kind == "hinge", stand.limits[joint]
    unit, factor, slack = ("deg", degrees(1), 0.35) if is_hinge else ("mm", 1000.0, 0.05)
    pos, is_servo = log.readings[:, place], log.drives[place].kind == "position"
    target = np.interp(log.reading_times, log.control_times, log.controls[:, place])

    def fits(values: Floats, margin: float) -> bool:
        least, most = np.quantile(values, [0.02, 0.98])
        return bool(low - margin <= least and most <= high + margin)

    def wrong(field: str, found: str) -> ConfigError:
        return ConfigError(
            f"{joint}.{field} looks like {found}; convert such columns, or head them like "
            f"`{joint}.{field} [{found}]`"
        )

    if not fits(pos, slack):
        if fits(pos / factor, slack / 10) and np.abs(pos).max() > 2 * pi * is_hinge:
            raise wrong("pos", unit)
        raise ConfigError(
            f"{joint}.pos goes from {pos.min():.3g} to {pos.max():.3g}, and the model's joint from "
            f"{low:.3g} to {high:.3g}; check the column's unit, sign and zero"
        )
    sizes = np.abs(pos).mean(), np.abs(target).mean()
    if is_servo and max(sizes) > 10 * slack and max(sizes) > factor / 3 * min(sizes):
        raise wrong("pos" if sizes[0] > sizes[1] else "target", unit)
    if is_servo and np.abs(np.diff(pos) / np.diff(log.reading_times)).mean() > 150 * slack:
        raise wrong("pos", unit)  # of a joint without limits
    if log.readings.shape[1] > len(log.drives):
        _require_speed_unit(log, place, joint)


def _require_speed_unit(log: Log, place: int, joint: str) -> None:
    """Over a tenth of a second, speeds must add up to the change of position."""
    times, (pos, vel) = log.reading_times, log.readings[:, place :: len(log.drives)].T
    steps = np.diff(times)
    span = max(1, min(round(0.1 / np.median(steps)), len(times) // 4))
    summed = np.concatenate([[0], np.cumsum(steps * (vel[1:] + vel[:-1]) / 2)])
    unbroken = times[span:] - times[:-span] < 0.1 + GAP_S
    moved, told = ((each[span:] - each[:-span])[unbroken] for each in (pos, summed))
    if (moved @ told) ** 2 <= 0.5 * (moved @ moved) * (told @ told):  # too still to tell
        return
    if not 0.6 < (ratio := (moved @ told) / (moved @ moved)) < 1.5:
        units = [unit for unit, factor in _SPEED_UNITS.items() if 0.6 < ratio / factor < 1.5]
        fix = f"head it `{joint}.vel [{units[0]}]`" if units else "check its unit and sign"
        raise ConfigError(f"{joint}.vel is {ratio:.3g} times the rate of {joint}.pos; {fix}")
