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

from unilab.cli.arguments import add_overrides
from unilab.cli.report import summary_text, sweep_text


def add_arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="train once for each value of key=a,b,c"
    )


def run(args: Namespace) -> None:
    from unilab.training.runner import Outcome, train

    def report(outcome: Outcome) -> None:
        folder, summary = outcome
        print(summary_text(folder.path, summary), flush=True)

    if args.multirun:
        from unilab.training.sweeps import sweep

        print(sweep_text(sweep(args.overrides, report)))
    elif outcome := train(args.overrides, args.started):
        report(outcome)
