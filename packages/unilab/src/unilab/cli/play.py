"""Watch a run's policy, or a task without one, in the browser or as a video.

examples:
  unilab play runs/my_run
  unilab play task=tool_lift --envs 9
  unilab play runs/my_run --video walk.mp4 --seconds 4
"""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from unilab.base.errors import ConfigError
from unilab.cli.arguments import add_foreign_code, add_overrides
from unilab.cli.showing import add_show_options, present
from unilab.config.builtin import demo_files


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run", nargs="?", metavar="RUN", help="a run's folder or checkpoint; or else give task=NAME"
    )
    add_overrides(parser)
    add_foreign_code(parser)
    add_show_options(parser)


def subject(args: Namespace) -> tuple[Path | None, list[str]]:
    """The run, if one is named, and the overrides. argparse cannot tell the two apart."""
    words = [args.run, *args.overrides] if args.run else args.overrides
    if words and words[0] in demo_files() and not Path(words[0]).exists():
        raise ConfigError(f"{words[0]} is a task, not a run's folder; try `unilab demo {words[0]}`")
    if words and ("=" not in words[0] or Path(words[0]).expanduser().exists()):
        return Path(words[0]), words[1:]
    if not any(word.startswith("task=") for word in words):
        raise ConfigError(
            "name a run's folder, or task=NAME to see a task without a policy; "
            "`unilab demo` needs neither"
        )
    return None, words


def run(args: Namespace) -> None:
    folder, overrides = subject(args)

    from unilab.runs.run_folder import RunFolder
    from unilab.viewing.stages import stage_run, stage_task

    if folder is None:
        present(args, partial(stage_task, overrides))
    else:
        present(args, partial(stage_run, RunFolder.open(folder, args.foreign_code), overrides))
