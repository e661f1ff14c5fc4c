"""The arguments that several verbs take."""

import logging
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from unilab.base.errors import ConfigError

Number = TypeVar("Number", int, float)


def add_run(parser: ArgumentParser, or_checkpoint: bool = True) -> None:
    also = ", or one of its checkpoints" if or_checkpoint else ""
    parser.add_argument("run", type=Path, metavar="RUN", help=f"a run's folder{also}")
    add_foreign_code(parser)


def add_foreign_code(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--foreign-code",
        choices=["ask", "run", "refuse"],
        default="ask",
        help="for a run's terms that are not UniLab's (default: ask at a terminal, unless you "
        "made the run)",
    )


def add_overrides(parser: ArgumentParser) -> None:
    parser.add_argument(
        "overrides", nargs="*", default=[], metavar="key=value", help="any key of the config"
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_model(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="an MJCF or URDF file, menagerie:NAME or builtin:NAME")
    add("--base", choices=["floating", "fixed"], help="override what the file says")


def model_path(model: str) -> Path:
    from unilab.config.builtin import robot_files
    from unilab.config.paths import absolute

    if model in robot_files() and not Path(model).exists():
        raise ConfigError(f"there is no file {model}; for that robot, write builtin:{model}")
    return Path(absolute(("MODEL",), model, Path.cwd()))


def chosen_plot(named: Path | None, default: Path) -> Path | None:
    """A plot that the user did not ask for is drawn only if the extra is there."""
    if named is None and not find_spec("matplotlib"):
        logging.getLogger("unilab").info('There is no plot without the extra "plot".')
        return None
    return named or default


def between(low: Number, high: Number) -> Callable[[str], Number]:
    """An argument type: a number of the bounds' own type, within them."""

    def parse(text: str) -> Number:
        try:
            if low <= (value := type(low)(text)) <= high:
                return value
        except ValueError:
            pass
        kind = "whole number" if isinstance(low, int) else "number"
        raise ArgumentTypeError(f"{text!r} is not a {kind} from {low} to {high}")

    return parse
