"""The chart on the page of figures: physics, env and learner, each against its peers."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from learners import OURS, Mark
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from physics import Costs

BLUE, GREY = "#1f6fd0", "#8a8f98"


def bars(axes: Axes, title: str, rates: Mapping[str, float]) -> None:
    colours = [BLUE if name.startswith(OURS) else GREY for name in rates]
    labels = [name.replace(", ", "\n", 1) for name in rates]
    drawn = axes.barh(labels, [rate / 1000 for rate in rates.values()], color=colours)
    axes.bar_label(drawn, fmt="{:,.0f}", padding=3)
    axes.set(title=title, xlabel="thousand steps a second")
    axes.margins(x=0.18)
    axes.invert_yaxis()


def draw(
    path: Path, costs: Costs, rates: Mapping[str, float], curves: Mapping[str, list[Mark]]
) -> None:
    figure = Figure(figsize=(13, 3.6), dpi=110, layout="constrained")
    physics, env, learner = figure.subplots(1, 3)
    alone = {engine: 1e6 / cost for (engine, threads), cost in costs.items() if threads == 1}
    best = next(iter(alone))  # the widest build, which is the one that runs
    ours = {f"{OURS}, vector": alone[best], f"{OURS}, exact": alone.pop("exact")}
    peers = {engine: rate for engine, rate in alone.items() if not engine.startswith("vector")}
    bars(physics, "Go2 physics, one thread", ours | peers)
    bars(env, "The go2_walk env", rates)
    for (name, marks), line in zip(curves.items(), ("o-", "o-", "o:"), strict=True):
        colour = BLUE if name == OURS else GREY
        learner.plot(*np.array(marks).T[1:], line, color=colour, label=name, ms=3)
    learner.set(title="PPO on that env", xlabel="seconds", ylabel="mean return")
    learner.set_xlim(left=0)
    learner.legend(frameon=False)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)
