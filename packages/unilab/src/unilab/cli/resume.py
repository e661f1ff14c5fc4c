"""Continue a run from its last checkpoint.

With its step budget already spent, it only exports, evaluates and sums up.

examples:
  unilab resume runs/my_run
  unilab resume runs/my_run training.max_env_steps=5e6
"""

from argparse import ArgumentParser, Namespace

import unilab
from unilab.cli.arguments import add_overrides, add_run
from unilab.cli.report import print_summary


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser, or_checkpoint=False)
    add_overrides(parser)


def run(args: Namespace) -> None:
    print_summary(unilab.load(args.run, args.foreign_code).resume(args.overrides).path)
