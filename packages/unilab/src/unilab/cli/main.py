"""Parses the command line, runs a verb, and turns a user's mistake into a message and exit code 2.

Results go to standard output; progress and warnings to standard error. A verb imports what it needs
only when it runs, so that help is instant.
"""

import argparse
import logging
import os
import shlex
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

from unilab.base.errors import DivergenceError, ProcessError, UnilabError
from unilab.process_context import shorten_thread_spinning
from unilab.training.stopping import Stopped, as_command

_VERBS = (
    *("train", "resume", "eval", "play", "demo", "check", "export", "collect", "plot", "bench"),
    *("list", "inspect", "init", "identify", "tools", "motion", "doctor"),
)
_MODULES = {"eval": "evaluate", "list": "listing"}


def main(argv: Sequence[str] | None = None) -> int:
    started = time.monotonic()
    shorten_thread_spinning()
    parser = _parser()
    args, rest = parser.parse_known_args(argv)
    if args.verb is None:
        parser.print_help()
        return 2
    # argparse stops gathering overrides at the first option; take those that follow it too.
    if rest and (not hasattr(args, "overrides") or any(word.startswith("-") for word in rest)):
        hint = "; a setting is key=value without dashes, such as task=cartpole or env.num_envs=64"
        parser.error(f"unrecognized arguments: {' '.join(rest)}{hint * ('overrides' in args)}")
    args.overrides = [*vars(args).get("overrides", []), *rest]

    log, handler = logging.getLogger("unilab"), _Reporter()
    logs = (log, logging.getLogger("unisim"))
    for each in logs:
        each.setLevel(logging.INFO)
        each.addHandler(handler)
    try:
        with as_command(started):
            return _module(args.verb).run(args) or 0
    except Stopped as stop:
        if stop.run is not None:
            log.info(f"Training {stop}. Continue with: unilab resume {shlex.quote(str(stop.run))}")
        return 128 + stop.signal_number
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        from unisim import SimError

        if not isinstance(error, UnilabError | SimError | OSError):
            raise
        log.error(str(error))
        return 1 if isinstance(error, DivergenceError | ProcessError) else 2
    finally:
        for each in logs:
            each.removeHandler(handler)


class _Parser(argparse.ArgumentParser):
    """Takes no abbreviated option, which an option added later could make ambiguous."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, allow_abbrev=False)


def _module(verb: str) -> Any:
    return import_module(f"unilab.cli.{_MODULES.get(verb, verb)}")


def _parser() -> argparse.ArgumentParser:
    from importlib.metadata import version

    parser = _Parser(
        prog="unilab", description="Robot reinforcement learning that needs no GPU simulator."
    )
    parser.add_argument("--version", action="version", version=f"unilab {version('unilab')}")
    verbs = parser.add_subparsers(dest="verb", metavar="VERB")
    for name in _VERBS:
        module = _module(name)
        text = module.__doc__ or ""
        verb = verbs.add_parser(
            name,
            help=text.partition("\n")[0],
            description=text,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(verb)
    return parser


class _Reporter(logging.Handler):
    """Says each thing once, above any progress bar."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        from unilab.base.progress import say

        label = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        if (line := label + record.getMessage()) not in self._said:
            self._said.add(line)
            with suppress(OSError):  # the terminal may have hung up
                say(line)
