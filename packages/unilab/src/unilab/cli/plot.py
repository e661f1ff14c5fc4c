"""Draw the learning curves, reward terms and per-variant scores of runs.

A run may still be training.

examples:
  unilab plot runs/my_run
  unilab plot runs/ppo runs/sac --out compared.svg
  unilab plot runs/my_sweep
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from unilab.base.errors import ConfigError
from unilab.base.extras import require_extra

_FORMATS = (".png", ".svg", ".pdf")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN", help="a run's folder, or a folder of runs")
    add("--out", type=Path, default=Path("plot.png"), metavar="FILE", help="default: plot.png")


def run(args: Namespace) -> None:
    if args.out.suffix.lower() not in _FORMATS or args.out.is_dir():
        raise ConfigError(f"cannot write {args.out}; name a file ending in {', '.join(_FORMATS)}")
    require_extra("plot", "a plot", "matplotlib")
    from unilab.reports.curves import read_runs
    from unilab.reports.plots import save_plot

    save_plot(read_runs(args.runs), args.out)
    print(args.out)
