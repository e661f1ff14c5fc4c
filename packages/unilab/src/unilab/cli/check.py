"""Try a run's exported policy in plain MuJoCo, and find what makes it fall.

It sweeps delay, friction, payload, motor strength and pushes, under random commands.

examples:
  unilab check runs/my_run
  unilab check runs/my_run --model go2/go2.xml --json
  unilab check runs/my_g1 --model g1/g1_29dof.xml --add-armature
"""

import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from math import dist, hypot
from pathlib import Path
from typing import Any

import unilab
from unilab.base.files import to_json
from unilab.cli.arguments import add_json, add_run, between, chosen_plot
from unilab.cli.report import table

_MOST_MOTORS = 12
_OFF_SHARE, _OFF_LEAST = 1 / 3, 0.05  # of a held command, beyond which an error is a problem


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    add = parser.add_argument
    add("--model", metavar="FILE", help="the robot's file (default: the one it trained on)")
    add("--add-armature", action="store_true", help="give that file the task's rotor inertias")
    add("--delay", type=between(0.0, 1.0), default=0.02, help="of actions, in s (default: 0.02)")
    add("--episodes", type=between(1, 1000), default=10, help="at each level (default: 10)")
    add("--seconds", type=between(4.0, 600.0), default=10.0, help="in an episode (default: 10)")
    add("--plot", type=Path, metavar="FILE", help="default: check.png, with the extra `plot`")
    add_json(parser)


def run(args: Namespace) -> None:
    result = unilab.load(args.run, args.foreign_code).check(
        args.model,
        delay_s=args.delay,
        add_armature=args.add_armature,
        episodes=args.episodes,
        seconds=args.seconds,
        plot=chosen_plot(args.plot, Path("check.png")),
    )
    print(to_json(result, indent=2) if args.json else "\n".join(_lines(result)))


def _lines(result: Mapping[str, Any]) -> Iterator[str]:
    yield (
        f"{Path(result['model']).name} in plain MuJoCo: {result['mass_kg']:.1f} kg, steps of "
        f"{1000 * result['timestep_s']:g} ms, actions {1000 * result['delay_s']:g} ms late."
    )
    yield "Held commands (forward and sideways in m/s, yaw in rad/s):"
    held = [
        (_triple(row["command"]), *(("falls", "") if row["fell"] else _made(row)))
        for row in result["steady"]
    ]
    yield table([("asked", "made", "joints' mean speed"), *held])
    yield (
        f"In {result['episodes']} episodes of {result['seconds']:g} s with random commands, it "
        f"falls in {result['fall_rate']:.0%} and is off by {result['velocity_error']:.2f} m/s and "
        f"{result['yaw_rate_error']:.2f} rad/s."
    )
    yield "Falls as one condition gets worse:"
    most = max(map(len, result["sweeps"].values()))
    yield table(
        (
            name,
            *(f"{row['value']:g}: {row['fall_rate']:.0%}" for row in rows),
            *[""] * (most - len(rows)),
            "holds" if (at := result["breaks_at"][name]) is None else f"breaks at {at:g}",
        )
        for name, rows in result["sweeps"].items()
    )
    if motors := result["motors"]:
        busiest = sorted(motors, key=lambda name: -_load(motors[name]))[:_MOST_MOTORS]
        yield "Peaks against the limits, the highest first:"
        peaks = [
            (name, _of(motors[name], "effort"), _of(motors[name], "speed")) for name in busiest
        ]
        yield table([("", "torque", "speed"), *peaks])
    problems = [
        f"asked for {', '.join(f'{x:g}' for x in row['command'])}, it "
        + ("falls" if row["fell"] else f"is off by {error:.2f}")
        for row in result["steady"]
        for error in [dist(row["command"], row["velocity"])]
        if row["fell"] or error > max(_OFF_SHARE * hypot(*row["command"]), _OFF_LEAST)
    ]
    problems += ["it falls under random commands"] * (result["fall_rate"] > 0)
    problems += [
        f"{name} is not measured by a robot's IMU or encoders; it needs {needs}"
        for name, needs in result["unmeasured"].items()
    ]
    problems += [
        f"{name} goes faster than its motor can"
        for name, motor in motors.items()
        if motor["peak_speed"] > (motor["speed_limit"] or float("inf"))
    ]
    if light := result["too_light"]:
        problems.append(
            f"{', '.join(light)}: too light for the gains at this step, so the PD loop chatters. "
            "If the file lacks its rotors' inertia, add --add-armature"
        )
    yield f"Problems: {len(problems) or 'none'}"
    for problem in problems:
        yield textwrap.fill(problem, 100, initial_indent="  - ", subsequent_indent="    ")


def _made(row: Mapping[str, Any]) -> tuple[str, str]:
    return _triple(row["velocity"]), f"{row['joint_speed']:.2f}"


def _triple(values: list[float]) -> str:
    return " ".join(f"{value:z5.2f}" for value in values)


def _load(motor: Mapping[str, Any]) -> float:
    shares = (
        motor[f"peak_{kind}"] / (motor[f"{kind}_limit"] or float("inf"))
        for kind in ("effort", "speed")
    )
    return float(max(shares))


def _of(motor: Mapping[str, Any], kind: str) -> str:
    limit = motor[f"{kind}_limit"]
    return f"{motor[f'peak_{kind}']:.1f}" + (f" of {limit:.1f}" if limit else "")
