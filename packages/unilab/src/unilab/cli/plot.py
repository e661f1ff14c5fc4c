"""Draw the learning curves, reward terms and per-variant scores of runs.

A run may still be training.

examples:
  unilab plot runs/my_run
  unilab plot runs/ppo runs/sac --out compared.svg
  unilab plot runs/my_sweep
"""

from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from unilab.base.errors import ConfigError, RunError

_FORMATS = (".png", ".svg", ".pdf")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN", help="a run's folder, or a folder of runs")
    add("--out", type=Path, default=Path("plot.png"), metavar="FILE", help="default: plot.png")


def run(args: Namespace) -> None:
    if args.out.suffix.lower() not in _FORMATS or args.out.is_dir():
        raise ConfigError(f"cannot write {args.out}; name a file ending in {', '.join(_FORMATS)}")
    if not find_spec("matplotlib"):
        raise RunError('plots need the extra "plot"; in the checkout, run: pip install ".[plot]"')
    from unilab.training.curves import read_runs
    from unilab.training.plots import save_plot

    save_plot(read_runs(args.runs), args.out)
    print(args.out)
