"""Fit armature, friction, damping, motor strength and delay to a log of the real robot.

Record the robot on a stand. The log is CSV or NPZ with `time`, and JOINT.target and JOINT.pos for
each joint. The result is a task fragment with the ranges to randomize.

examples:
  unilab identify go2.xml --task go2_walk --excite play_this.csv
  unilab identify go2.xml log.csv --task go2_walk --out my_go2.yaml
"""

import logging
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import unilab
from unilab.base.errors import ConfigError
from unilab.base.files import to_json
from unilab.cli.arguments import add_json, chosen_plot, model_path
from unilab.cli.report import table

_log = logging.getLogger("unilab")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="an MJCF or URDF file, menagerie:NAME or builtin:NAME")
    add("log", nargs="?", type=Path, metavar="LOG", help="a CSV or NPZ file")
    add("--task", help="take gains, pose and physics from this task, and build on it")
    add("--out", type=Path, metavar="FILE", help="the fragment (default: identified.yaml)")
    add(
        "--plot", type=Path, metavar="FILE", help="default: a .png beside it, with the extra `plot`"
    )
    add("--excite", type=Path, metavar="FILE", help="write 30 s of targets to play, as CSV")
    add("--force", action="store_true", help="replace the fragment or the CSV file if it exists")
    add_json(parser)


def run(args: Namespace) -> None:
    if (args.log is None) == (args.excite is None):
        raise ConfigError("give either a LOG to fit, or --excite FILE to write a motion to record")
    model, out = model_path(args.model), args.excite or args.out or Path("identified.yaml")
    if out.exists() and not args.force:
        raise ConfigError(f"{out} exists; choose another name, or add --force")
    if args.excite:
        from unilab.identification.excitation import write_excitation
        from unilab.identification.stand import Stand

        write_excitation(Stand(model, args.task), out)
        print(out)
        _log.info("Play it with the robot on a stand and its limbs free, and log each JOINT.pos.")
        return
    plot = chosen_plot(args.plot, out.with_suffix(".png"))
    result = unilab.identify(model, args.log, task=args.task, out=out, plot=plot)
    print(to_json(result, indent=2) if args.json else _text(result))
    if result["poorly_fitted"]:
        return
    if args.task:
        _log.info(f"Train with these values: unilab train {shlex.quote(f'task={out}')}")
    else:
        _log.info(f"Wrote {out}. Add it to a task's `defaults`, after the task that it changes.")


def _text(result: Mapping[str, Any]) -> str:
    names = ("armature", "friction", "damping", "strength")
    rows = [
        (
            joint,
            *(_value(fit[name]) for name in names),
            f"{fit['error_before']:.4f} to {fit['error']:.4f}",
        )
        for joint, fit in result["joints"].items()
    ]
    unknown = "" if result["poorly_fitted"] else ", ".join(result["undetermined"])
    return "\n".join(
        [
            f"Fitted to {result['seconds']:.1f} s of the log; ± is two standard errors.",
            table([("", *names, "rms error"), *rows]),
            f"Delay: {_value(result['delay_s'], 1000)} ms",
            *[f"The log cannot determine {unknown}. Record the motion of --excite."]
            * bool(unknown),
        ]
    )


def _value(estimate: Mapping[str, Any], factor: float = 1.0) -> str:
    if not estimate["determined"]:
        return "?"
    return f"{factor * estimate['value']:.3g} ± {factor * estimate['uncertainty']:.1g}"
