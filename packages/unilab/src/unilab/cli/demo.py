"""Watch a trained policy that ships with unilab.

examples:
  unilab demo
  unilab demo tool_lift
  unilab demo hand_turn --video hand.mp4
"""

from argparse import ArgumentParser, Namespace
from functools import partial

from unilab.cli.arguments import add_overrides
from unilab.cli.showing import add_show_options, present
from unilab.config.builtin import DEFAULT_TASK, demo_files


def add_arguments(parser: ArgumentParser) -> None:
    choices = f"{', '.join(demo_files())} (default: {DEFAULT_TASK})"
    parser.add_argument("task", nargs="?", metavar="TASK", help=choices)
    add_overrides(parser)
    add_show_options(parser)


def subject(args: Namespace) -> tuple[str, list[str]]:
    """The task, also when written as `task=NAME`, and the overrides."""
    words = [args.task, *args.overrides] if args.task else args.overrides
    if words and "=" not in (first := words[0].removeprefix("task=")):
        return first, words[1:]
    return DEFAULT_TASK, words


def run(args: Namespace) -> None:
    from unilab.viewing.stages import stage_demo

    present(args, partial(stage_demo, *subject(args)))
