"""Train a policy, then evaluate it.

examples:
  unilab train                                 a Go2 learns to walk
  unilab train task=cartpole training.seed=3
  unilab train task=my_task.yaml env.num_envs=1024
  unilab train algo=sac training.device=cuda
  unilab train --multirun training.seed=0,1,2
  torchrun --nproc-per-node 2 -m unilab train
"""

from argparse import ArgumentParser, Namespace

import unilab
from unilab.cli.arguments import add_foreign_code, add_overrides
from unilab.cli.report import print_summary, sweep_text


def add_arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    add_foreign_code(parser)
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="train once for each value of key=a,b,c"
    )


def run(args: Namespace) -> None:
    if args.multirun:
        from unilab.training.sweeps import sweep

        print(sweep_text(sweep(args.overrides, print_summary, args.foreign_code)))
    else:
        print_summary(unilab.train(overrides=args.overrides, foreign_code=args.foreign_code).path)
