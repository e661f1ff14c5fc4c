"""Show a robot's joints, actuators, bodies and mass, its executor, and problems with their fixes.

examples:
  unilab inspect go2.urdf
  unilab inspect arm.urdf --base fixed --json
  unilab inspect menagerie:unitree_go1
  unilab inspect task=my_task.yaml          how the task's scene differs from its files
"""

import json
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import asdict, astuple
from typing import TYPE_CHECKING

from unilab.base.errors import ConfigError
from unilab.cli.arguments import add_json, add_model, add_overrides, model_path
from unilab.cli.report import table

if TYPE_CHECKING:
    from unisim import Difference, ModelReport

_VARIANTS = 20


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_overrides(parser)
    add_json(parser)


def run(args: Namespace) -> None:
    from unisim import inspect_model

    if not args.model.startswith("task="):
        if args.overrides:
            raise ConfigError(
                f"{args.overrides[0]} is for a task; give task=NAME first, or drop it"
            )
        report = inspect_model(model_path(args.model), args.base)
        print(json.dumps(asdict(report), indent=2) if args.json else _text(report))
        return
    if args.base:
        raise ConfigError("--base is for a file; in a task, set env.scene.entities.NAME.base")
    from unilab.config.loading import listed, load_config
    from unilab.envs.plan import differences_from_files

    found = differences_from_files(
        listed(load_config([args.model, *args.overrides])).env, _VARIANTS
    )
    as_json = json.dumps({"differences": [*map(asdict, found)]}, indent=2)
    print(as_json if args.json else _differences(found))


def _differences(differences: Sequence["Difference"]) -> str:
    lines = [f"Differences from plain MuJoCo: {len(differences)}"]
    for verdict in ("unexplained", "known", "asked"):
        lines += [
            textwrap.fill(
                str(each), 100, initial_indent=f"  {verdict:13}", subsequent_indent=" " * 15
            )
            for each in differences
            if each.verdict == verdict
        ]
    return "\n".join(lines)


def _text(report: "ModelReport") -> str:
    joints = [
        (j.name, j.kind, j.body, *(j.range or "--"), j.effort_limit or "-", j.follows or "")
        for j in report.joints
    ]
    follows = "follows" if any(joint.follows for joint in report.joints) else ""
    actuators = [(each.name, each.kind, each.joint or "-") for each in report.actuators]
    lines = []
    for title, heading, rows in (
        ("Bodies", "name parent mass_kg collision_shapes", [*map(astuple, report.bodies)]),
        ("Joints", f"name kind body low high effort_limit {follows}", joints),
        ("Actuators", "name kind joint", actuators),
    ):
        lines += [f"{title}: {len(rows)}", *([table([heading.split(" "), *rows])] if rows else [])]
    lines += [
        f"Mass: {report.mass_kg:.3f} kg",
        f"Base: {'floating' if report.floating_base else 'fixed'}",
        f"Executor: {report.executor}, since {report.executor_reason}",
        _differences(report.differences),
        f"Problems: {len(report.problems)}",
    ]
    for each in report.problems:
        for lead, text in (("  - ", each.problem), ("    Fix: ", each.fix)):
            lines.append(textwrap.fill(text, 100, initial_indent=lead, subsequent_indent="    "))
    return "\n".join(lines)
