"""Continue a run from its last checkpoint.

With its step budget already spent, it only exports, evaluates and sums up.

examples:
  unilab resume runs/my_run
  unilab resume runs/my_run training.max_env_steps=5e6
"""

from argparse import ArgumentParser, Namespace

from unilab.cli.arguments import add_overrides, add_run
from unilab.cli.report import summary_text


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser, or_checkpoint=False)
    add_overrides(parser)


def run(args: Namespace) -> None:
    from unilab.training.run_folder import RunFolder
    from unilab.training.runner import resume

    if outcome := resume(RunFolder.open(args.run, args.foreign_code), args.overrides, args.started):
        folder, summary = outcome
        print(summary_text(folder.path, summary))
