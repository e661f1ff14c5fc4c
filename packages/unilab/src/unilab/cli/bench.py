"""Measure a task's env alone, with random actions and no learner.

examples:
  unilab bench env.num_envs=1024
  unilab bench task=tool_lift env.num_envs=4096 --json
"""

from argparse import ArgumentParser, Namespace

from unilab.cli.arguments import add_json, add_overrides, between
from unilab.cli.report import table


def add_arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    add_json(parser)
    parser.add_argument(
        "--seconds", type=between(0.01, 86400.0), default=5.0, help="how long to step (default: 5)"
    )


def run(args: Namespace) -> None:
    from unilab.base.files import to_json
    from unilab.config.loading import load_config
    from unilab.reports.benchmark import benchmark

    result = benchmark(load_config(args.overrides), args.seconds)
    print(to_json(result, indent=2) if args.json else table(result.items()))
