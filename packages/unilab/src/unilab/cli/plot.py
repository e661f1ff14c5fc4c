"""Draw the learning curves, reward terms and per-variant scores of runs.

A run may still be training.

examples:
  unilab plot runs/my_run
  unilab plot runs/ppo runs/sac --out compared.svg
  unilab plot runs/my_sweep
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from unilab.reports.figures import require_drawable


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN", help="a run's folder, or a folder of runs")
    add("--out", type=Path, default=Path("plot.png"), metavar="FILE", help="default: plot.png")


def run(args: Namespace) -> None:
    require_drawable(args.out)
    from unilab.reports.curves import read_runs
    from unilab.reports.plots import save_plot

    save_plot(read_runs(args.runs), args.out)
    print(args.out)
