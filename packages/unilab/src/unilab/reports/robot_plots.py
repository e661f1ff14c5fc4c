"""Draws where a policy breaks, and a fitted model against its log."""

from collections.abc import Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from unilab.identification.fit import Fit
from unilab.reports.figures import printable

_LABELS = {
    "delay_s": "delay of actions, s",
    "friction": "friction",
    "payload_share": "payload, as a share of its mass",
    "strength": "motor strength",
    "push_m_s": "pushes, m/s",
}
_SHOWN_S = 4.0


def draw_check(result: Mapping[str, Any]) -> Figure:
    """Each sweep goes from easy on the left to hard on the right."""
    figure = Figure((13.6, 5), layout="constrained")
    figure.suptitle(
        printable(f"{Path(result['model']).name} in plain MuJoCo, with random commands"),
        x=0.005,
        ha="left",
        fontweight="bold",
    )
    grid = figure.subplots(2, len(result["sweeps"]), sharex="col", sharey="row", squeeze=False)
    for (falls, errors), (name, rows) in zip(grid.T, result["sweeps"].items(), strict=True):
        values, breaks_at = [row["value"] for row in rows], result["breaks_at"][name]
        falls.plot(values, [row["fall_rate"] for row in rows], "o-", color="C3")
        falls.set_title("holds" if breaks_at is None else f"breaks at {breaks_at:g}")
        for key, label in ("velocity_error", "velocity, m/s"), ("yaw_rate_error", "yaw, rad/s"):
            errors.plot(values, [row[key] for row in rows], "o-", label=label)
        errors.set_xlabel(_LABELS[name])
        if values[0] > values[-1]:
            errors.invert_xaxis()
        for axes in (falls, errors) if breaks_at is not None else ():
            axes.axvline(breaks_at, color="0.4", linestyle=":")
    grid[0, 0].set(ylabel="episodes with a fall", ylim=(-0.04, 1.04))
    grid[0, 0].yaxis.set_major_formatter(PercentFormatter(1))
    grid[1, 0].set(ylabel="tracking error until then", ylim=(0, None))
    grid[1, 0].legend(frameon=False)
    return figure


def draw_fit(fit: Fit, joints: Sequence[str]) -> Figure:
    """For each joint, a few seconds of its motion, and under them the models' errors."""
    columns = min(3, len(joints))
    rows = ceil(len(joints) / columns)
    figure = Figure((max(4.5 * columns, 7), 0.5 + 2.6 * rows), layout="constrained")
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[2, 1] * rows)
    shown = np.abs(fit.times - fit.times[len(fit.times) // 2]) < _SHOWN_S / 2
    times = fit.times[shown]
    broken = np.where(np.diff(times, prepend=times[0]) > 0.15, np.nan, times)
    for place, joint in enumerate(joints):
        row, column = divmod(place, columns)
        motion = figure.add_subplot(
            grid[2 * row, column], title=printable(joint), ylabel="position"
        )
        error = figure.add_subplot(grid[2 * row + 1, column], sharex=motion, ylabel="error")
        measured = fit.measured[shown, place]
        motion.plot(times, measured, ".", color="0.15", markersize=3, label="log", zorder=3)
        for model, color, label in (fit.before, "C1", "the file"), (fit.fitted, "C0", "the fit"):
            motion.plot(broken, model[shown, place], color=color, label=label)
            error.plot(broken, model[shown, place] - measured, color=color, linewidth=1)
        motion.tick_params(labelbottom=False)
        error.set_xlabel("seconds" if row == rows - 1 else "")
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=3, frameon=False)
    return figure
