"""Write episodes of a run's policy as a Minari dataset, for offline or imitation learning.

examples:
  unilab collect runs/my_run --out walk-v0
  unilab collect runs/my_run --out noisy-v0 --noise 0.2 eval.episodes=1024 eval.seed=1
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import unilab
from unilab.cli.arguments import add_overrides, add_run, between


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    add_overrides(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="FOLDER", help="the dataset, which must be new")
    add(
        "--noise", type=between(0.0, 1e3), default=0.0, help="Gaussian, on each action (default: 0)"
    )


def run(args: Namespace) -> None:
    stored = unilab.load(args.run, args.foreign_code)
    print(stored.collect(args.out, args.overrides, noise=args.noise))
