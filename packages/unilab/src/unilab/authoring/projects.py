"""Writes the files of a new project around a robot, from what was guessed about it."""

from pathlib import Path
from typing import Any

from unilab.authoring.templates import either_way, filled_template, flow, quoted, short, wrapped
from unilab.base.errors import ConfigError
from unilab.base.files import replacing
from unilab.config.builtin import TEMPLATES
from unisim import RobotGuess

TERMS_FILE = "my_terms.py"

_GO2_HIPS_M = 0.314  # the robot for which the walking recipe was tuned


def task_text(guess: RobotGuess, name: str, source: str) -> tuple[str, dict[str, str]]:
    """The task's YAML, and the reason for each guess by its topic."""
    reasons, kind = dict(guess.reasons), kind_of(guess)
    values = {"walk": _walking, "drive": _driving, "reach": _reaching}[kind](guess, name, reasons)
    values["centre"] = [round(x, 2) + 0.0 for x in guess.centre]
    blocks = {
        "tips": "\n".join(f"{quoted(body)}: {flow(at)}" for body, at in guess.tips.items()),
        "actions": _reaching_actions(guess),
    } | ({"posed": "*posed"} if guess.joints else {})
    return filled_template(kind, guess, source, values, blocks, reasons), reasons


def kind_of(guess: RobotGuess) -> str:
    return "drive" if guess.wheels else "walk" if guess.feet else "reach"


def write_project(task: Path, text: str) -> None:
    """Write the task, and a module for the user's terms unless there is one. Replace nothing."""
    if task.exists():
        raise ConfigError(f"{task} exists already; choose another folder with --out")
    if not (terms := task.with_name(TERMS_FILE)).exists():
        with replacing(terms) as scratch:
            scratch.write_bytes((TEMPLATES / f"{TERMS_FILE}.txt").read_bytes())
    with replacing(task) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _walking(guess: RobotGuess, name: str, reasons: dict[str, str]) -> dict[str, Any]:
    """At the same Froude number, speeds grow with the root of the legs' length, and rates fall."""
    size, biped = guess.size_m, len(guess.feet) == 2
    pace = (size / _GO2_HIPS_M) ** 0.5
    speed = short(pace * (0.6 if biped else 1))
    turn, lift = short(min(1, 1 / pace)), size * 0.135 if biped else min(size * 0.255, 0.09)
    frequency = short(2 / pace if biped else max(2 / pace, 2.7))  # Long, high strides lurch.
    reasons["pace"] = (
        f"Up to {speed:g} m/s at {frequency:g} strides a second, as suits legs of this length."
    )
    assert guess.entity.pos is not None
    recipe = (
        {"steps": 6_000_000, "hidden": [128, 64], "horizon": 5, "kl": 0.03, "gamma": 0.98}
        | {"lam": 0.9, "scale": 0.3, "loose_weight": 1.5, "close_weight": 1.5, "jitter": -0.02}
        | {"turning": 2, "turning_std": 0.5, "gait_weight": 2.5, "envs": 2048, "std": 0.5}
        if biped
        else {"hidden": [64, 64], "horizon": 8, "kl": 0.03, "gamma": 0.975, "lam": 0.9, "std": 0.7}
        | {"loose_weight": 4, "close_weight": 2.5, "jitter": -0.008, "envs": 1024}
        | {"turning": 3.5, "turning_std": 0.35, "gait_weight": 5.5}
        | (
            {"steps": 8_000_000, "scale": 0.28}
            if size > 0.4
            else {"steps": 4_500_000, "scale": 0.4}
        )
    )
    return recipe | {
        "description": f"{name} walks at a commanded velocity.",
        "feet": list(guess.feet),
        "phases": list(guess.feet.values()),
        "forward": [-speed / 2 if biped else -speed, speed],
        "sideways": either_way(speed * (0.35 if biped else 0.5)),
        "yaw": either_way(turn),
        "push": either_way(speed / 2),
        "frequency": frequency,
        "loose": short(0.45 * pace),
        "close": short(0.2 * pace),
        "mean_std": short(0.15 * pace),
        "com": either_way(min(0.06 * size, 0.02)),
        "torsion": [0.5, 1.5] if guess.physics.cone == "elliptic" else None,
        "lift": short(lift),
        "lift_std": short(lift * (0.7 if biped else 0.875)),
        "fallen": round(guess.entity.pos[2] - size * (0.4 if biped else 0.63), 3),
        "distance": short(max(4.5 * size, 0.9)),  # a low robot may be wide, and has arrows above
    }


def _driving(guess: RobotGuess, name: str, reasons: dict[str, str]) -> dict[str, Any]:
    speed = short((guess.size_m / _GO2_HIPS_M) ** 0.5)
    reasons["pace"] = f"Up to {speed:g} m/s and 1 rad/s, as suits a robot of this size."
    assert guess.entity.pos is not None
    spin = speed / min(guess.wheels.values())
    return {
        "description": f"{name} drives at a commanded velocity.",
        "wheels": list(guess.wheels),
        "tyres": guess.tyres,
        "spin": short(spin / 2),
        "forward": either_way(speed),
        "push": either_way(speed / 2),
        "loose": short(0.45 * speed),
        "close": short(0.2 * speed),
        "fallen": round(guess.entity.pos[2] - 0.5 * guess.size_m, 3),
        "distance": short(max(4.5 * guess.size_m, 0.9)),
    }


def _reaching(guess: RobotGuess, name: str, reasons: dict[str, str]) -> dict[str, Any]:
    return {
        "description": f"{name} reaches for goals.",
        "travel": _travel(guess),
        "above": None if guess.floor_m is None else round(guess.floor_m + guess.size_m / 25, 3),
        "loose": short(guess.size_m / 4),
        "close": short(guess.size_m / 25),
        "distance": short(2.8 * guess.size_m),
    }


def _travel(guess: RobotGuess) -> float:
    return short(max(guess.size_m / 4, 0.05))


def _reaching_actions(guess: RobotGuess) -> str:
    hinges = [joint for joint in guess.joints if joint not in guess.slides]
    return "\n".join(
        f"{name}:\n  func: joint_position\n  params:\n    scale: {scale}\n    smoothing: 0.7\n"
        f"    within_limits: true\n    joints: {wrapped(joints, 6) if guess.slides else '*driven'}"
        for name, joints, scale in (
            ("hinges", hinges, 0.8),
            ("slides", guess.slides, _travel(guess)),
        )
        if joints
    )
