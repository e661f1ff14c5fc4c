"""Train a policy, then evaluate it.

examples:
  unilab train                                 a Go2 learns to walk
  unilab train task=cartpole training.seed=3
  unilab train task=my_task.yaml env.num_envs=1024
"""

from argparse import ArgumentParser, Namespace

from unilab.cli.arguments import add_overrides
from unilab.cli.report import summary_text


def add_arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)


def run(args: Namespace) -> None:
    from unilab.training.runner import train

    folder, summary = train(args.overrides, args.started)
    print(summary_text(folder.path, summary))
