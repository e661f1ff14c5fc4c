"""Score a run's policy, with a fixed seed and its mean action.

examples:
  unilab eval runs/my_run --json
  unilab eval runs/my_run env.scene.entities.robot.source=other_robot.xml
  unilab eval runs/my_run 'env.fixed_model_variants.glob=unseen_tools/*.xml'
"""

from argparse import ArgumentParser, Namespace

import unilab
from unilab.base.files import to_json
from unilab.cli.arguments import add_json, add_overrides, add_run
from unilab.cli.report import scores_text


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    add_overrides(parser)
    add_json(parser)


def run(args: Namespace) -> None:
    result = unilab.load(args.run, args.foreign_code).evaluate(args.overrides)
    print(to_json(result, indent=2) if args.json else scores_text(result))
