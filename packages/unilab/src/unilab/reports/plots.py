"""Draws runs side by side in one picture: learning curves, reward terms, and variants' scores."""

import logging
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from unilab.base.errors import RunError
from unilab.reports.curves import Curves, Scores
from unilab.reports.figures import printable, save_figure

Panel = Callable[[Axes], None]
Color = Any

_COLUMNS = 4
_MAX_POINTS = 150
_MAX_NAMED = 16
_MAX_IN_LEGEND = 30

_log = logging.getLogger("unilab")


def save_plot(runs: Sequence[Curves], path: Path) -> None:
    if not any(run.columns for run in runs):
        raise RunError("no iteration has finished yet, so there is nothing to draw; try again soon")
    for run in runs:
        if not run.columns:
            _log.warning(f"{run.label} has not finished an iteration yet, and is left out")
    save_figure(partial(draw, [run for run in runs if run.columns]), path)


def draw(runs: Sequence[Curves]) -> Figure:
    colored = list(zip(runs, _colors(len(runs)), strict=True))
    logged = dict.fromkeys(name for run in runs for name in run.columns)
    learning = [("reward", "env_steps"), ("reward", "training_s")]
    learning += [("episode/return", "env_steps"), ("episode/length_s", "env_steps")]
    sections: dict[str, list[Panel]] = {
        "Learning (reward is per simulated second)": [
            partial(_curve, colored, name, x) for name, x in learning if name in logged
        ],
        "Reward terms": [
            partial(_curve, colored, name, "env_steps")
            for name in logged
            if name.startswith("reward/")
        ],
        "Scores in the last evaluation": _score_panels(colored),
    }
    sections = {heading: panels for heading, panels in sections.items() if panels}
    rows = [ceil(len(panels) / _COLUMNS) for panels in sections.values()]

    shown = colored[:_MAX_IN_LEGEND]
    labels = [textwrap.fill(printable(run.label), 130) for run, _ in shown]
    per_row = max(1, min(6, 150 // (max(map(len, labels)) + 8)))
    lines = ceil(len(labels) / per_row) + sum(label.count("\n") for label in labels)
    heights = [0.35 + 0.2 * lines, *(0.3 + 2.4 * count for count in rows)]
    figure = Figure((3.4 * _COLUMNS, sum(heights)), layout="constrained")
    key, *parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    handles = [Line2D([], [], color=color, linewidth=3) for _, color in shown]
    title = f"The first {len(shown)} of {len(runs)} runs" if len(shown) < len(runs) else None
    key.legend(handles, labels, loc="center", ncols=per_row, frameon=False, title=title)
    for part, count, (heading, panels) in zip(parts, rows, sections.items(), strict=True):
        part.suptitle(heading, x=0.005, ha="left", fontweight="bold")
        grid = part.add_gridspec(count, _COLUMNS)
        for index, panel in enumerate(panels):
            panel(part.add_subplot(grid[index]))
    return figure


def _curve(colored: Sequence[tuple[Curves, Color]], name: str, against: str, axes: Axes) -> None:
    longest_s = max(run.columns["training_s"][-1] for run, _ in colored)
    unit, unit_s = ("hours", 3600) if longest_s > 7200 else ("minutes", 60)
    unit, unit_s = (unit, unit_s) if longest_s > 180 else ("seconds", 1)
    by_time = against == "training_s"
    for run, color in colored:
        if name in run.columns:
            known = np.isfinite(run.columns[name])
            x, y = (
                run.columns[against][known] / (unit_s if by_time else 1),
                run.columns[name][known],
            )
            axes.plot(_binned(x), _binned(y), color=color, marker="." if len(x) < 10 else "")
    axes.set(title=printable(name.removeprefix("reward/")))
    axes.set_xlabel(f"{unit} of training" if by_time else "env steps")
    axes.set_xlim(left=0)
    if not by_time:
        axes.locator_params("x", nbins=5)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _binned(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The means of neighbouring iterations, so that a long run is no blur."""
    if len(values) <= _MAX_POINTS:
        return values
    return np.array([part.mean() for part in np.array_split(values, _MAX_POINTS)])


def _score_panels(colored: Sequence[tuple[Curves, Color]]) -> list[Panel]:
    variants = [(run.variants, color) for run, color in colored if run.variants]
    families = [(run.families, color) for run, color in colored if run.families]
    scores = dict.fromkeys(score for groups, _ in variants for score in next(iter(groups.values())))
    panels: list[Panel] = []
    for score in (score for score in scores if score != "episodes"):
        if len(_names(variants, score)) <= _MAX_NAMED:
            panels.append(partial(_named, variants, score, "variant"))
            continue
        panels.append(partial(_ranked, variants, score))
        if len(_names(families, score)) <= _MAX_NAMED:
            panels.append(partial(_named, families, score, "family"))
    return panels


def _names(colored: Sequence[tuple[Scores, Color]], score: str) -> list[str]:
    return list(dict.fromkeys(name for groups, _ in colored for name in _values(groups, score)))


def _values(groups: Scores, score: str) -> dict[str, float]:
    return {name: value for name, each in groups.items() if (value := each.get(score)) is not None}


def _named(colored: Sequence[tuple[Scores, Color]], score: str, kind: str, axes: Axes) -> None:
    names, height = _names(colored, score), 0.8 / len(colored)
    for index, (groups, color) in enumerate(colored):
        values = _values(groups, score)
        places = [names.index(name) - 0.4 + (index + 0.5) * height for name in values]
        axes.barh(places, list(values.values()), height, color=color)
    short = [name if len(name) <= 24 else f"{name[:11]}…{name[-12:]}" for name in names]
    axes.set_yticks(range(len(names)), [printable(name) for name in short])
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    axes.set_title(printable(f"{score} by {kind}"))


def _ranked(colored: Sequence[tuple[Scores, Color]], score: str, axes: Axes) -> None:
    for groups, color in colored:
        values = sorted(_values(groups, score).values())
        axes.plot(range(1, len(values) + 1), values, ".", color=color, markersize=3)
    axes.set(title=printable(f"{score} by variant"), xlabel="variants, from the lowest")


def _colors(count: int) -> list[Color]:
    if count <= 10:
        return [f"C{index}" for index in range(count)]
    return list(mpl.colormaps["turbo"](np.linspace(0.05, 0.95, count)))
