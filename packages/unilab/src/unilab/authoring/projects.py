"""Writes the files of a new project around a robot, from what was guessed about it."""

import json
import re
import textwrap
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from string import Template
from typing import Any

from unilab.base.errors import ConfigError
from unilab.base.files import replacing
from unilab.config.builtin import TEMPLATES
from unilab.config.paths import literal
from unisim import RobotGuess

TERMS_FILE = "my_terms.py"

_GO2_HIPS_M = 0.314  # the robot for which the walking recipe was tuned
_WIDTH = 88
_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)[A-Za-z_][\w./-]*", re.ASCII)


def task_text(guess: RobotGuess, name: str, source: str) -> tuple[str, dict[str, str]]:
    """The task's YAML, and the reason for each guess by its topic."""
    reasons = dict(guess.reasons)
    values = {"walk": _walking, "drive": _driving, "reach": _reaching}[kind_of(guess)](
        guess, name, reasons
    )
    values |= {
        "physics": {k: v for k, v in asdict(guess.physics).items() if v is not None},
        "joints": guess.joints or None,
        "centre": [round(x, 2) + 0.0 for x in guess.centre],
    }
    fields = {key: _flow(value) for key, value in values.items() if value is not None}
    fields |= {f"why_{topic}": _comment(topic, reason) for topic, reason in reasons.items()}
    fields |= {"posed": "*posed"} if guess.joints else {}
    fields["entity"] = _entity(guess, source, fields)
    fields["tips"] = "\n".join(f"{_text(body)}: {_flow(at)}" for body, at in guess.tips.items())
    fields["actions"] = _reaching_actions(guess)
    template = (TEMPLATES / f"{kind_of(guess)}.yaml").read_text(encoding="utf-8")
    return "".join(_filled(line, fields) for line in template.splitlines()), reasons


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
    speed = _short(pace * (0.6 if biped else 1))
    turn, lift = _short(min(1, 1 / pace)), size * 0.135 if biped else min(size * 0.255, 0.09)
    frequency = _short(2 / pace if biped else max(2 / pace, 2.7))  # Long, high strides lurch.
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
        "sideways": _either_way(speed * (0.35 if biped else 0.5)),
        "yaw": _either_way(turn),
        "push": _either_way(speed / 2),
        "frequency": frequency,
        "loose": _short(0.45 * pace),
        "close": _short(0.2 * pace),
        "mean_std": _short(0.15 * pace),
        "com": _either_way(min(0.06 * size, 0.02)),
        "torsion": [0.5, 1.5] if guess.physics.cone == "elliptic" else None,
        "lift": _short(lift),
        "lift_std": _short(lift * (0.7 if biped else 0.875)),
        "fallen": round(guess.entity.pos[2] - size * (0.4 if biped else 0.63), 3),
        "distance": _short(max(4.5 * size, 0.9)),  # a low robot may be wide, and has arrows above
    }


def _driving(guess: RobotGuess, name: str, reasons: dict[str, str]) -> dict[str, Any]:
    speed = _short((guess.size_m / _GO2_HIPS_M) ** 0.5)
    reasons["pace"] = f"Up to {speed:g} m/s and 1 rad/s, as suits a robot of this size."
    assert guess.entity.pos is not None
    spin = speed / min(guess.wheels.values())
    return {
        "description": f"{name} drives at a commanded velocity.",
        "wheels": list(guess.wheels),
        "tyres": guess.tyres,
        "spin": _short(spin / 2),
        "forward": _either_way(speed),
        "push": _either_way(speed / 2),
        "loose": _short(0.45 * speed),
        "close": _short(0.2 * speed),
        "fallen": round(guess.entity.pos[2] - 0.5 * guess.size_m, 3),
        "distance": _short(max(4.5 * guess.size_m, 0.9)),
    }


def _reaching(guess: RobotGuess, name: str, reasons: dict[str, str]) -> dict[str, Any]:
    return {
        "description": f"{name} reaches for goals.",
        "travel": _travel(guess),
        "above": None if guess.floor_m is None else round(guess.floor_m + guess.size_m / 25, 3),
        "loose": _short(guess.size_m / 4),
        "close": _short(guess.size_m / 25),
        "distance": _short(2.8 * guess.size_m),
    }


def _travel(guess: RobotGuess) -> float:
    return _short(max(guess.size_m / 4, 0.05))


def _reaching_actions(guess: RobotGuess) -> str:
    hinges = [joint for joint in guess.joints if joint not in guess.slides]
    return "\n".join(
        f"{name}:\n  func: joint_position\n  params:\n    scale: {scale}\n    smoothing: 0.7\n"
        f"    within_limits: true\n    joints: {_wrapped(joints, 6) if guess.slides else '*driven'}"
        for name, joints, scale in (
            ("hinges", hinges, 0.8),
            ("slides", guess.slides, _travel(guess)),
        )
        if joints
    )


def _entity(guess: RobotGuess, source: str, fields: Mapping[str, str]) -> str:
    entity = guess.entity
    lines = [f"source: {_flow(source)}"]
    lines += [f"base: {entity.base}"] if entity.base else []
    lines += [fields["why_executor"]]
    lines += (
        [] if entity.self_collision else [fields["why_self_collision"], "self_collision: false"]
    )
    lines += [] if entity.scenery else [fields["why_scenery"], "scenery: false"]
    lines += [fields["why_pose"]]
    lines += [f"{k}: {_flow(v)}" for k, v in (("pos", entity.pos), ("quat", entity.quat)) if v]
    pose = {**guess.joint_pos, **guess.other_joint_pos}
    lines += ["joint_pos:" if pose else "joint_pos: {}"]
    lines += [f"  {_text(joint)}: {_flow(value)}" for joint, value in pose.items()]
    lines += [fields["why_gains"], "actuators:" if entity.actuators else "actuators: {}"]
    for number, group in enumerate(entity.actuators, 1):
        lines += [f"  group_{number}:", f"    joints: {_wrapped(group.joints, 6)}"]
        values = {
            "kind": None if group.kind == "position" else group.kind,
            "stiffness": group.stiffness,
            "damping": group.damping,
            "armature": group.armature,
            "stall_effort": group.stall_effort,
            "no_load_speed": group.no_load_speed,
        }
        lines += [
            f"    {key}: {_flow(value)}" for key, value in values.items() if value is not None
        ]
    return "\n".join(lines)


def _filled(line: str, fields: Mapping[str, str]) -> str:
    """A value of several lines is indented as the line that it stands in.

    A line that needs a value which this robot lacks is left out.
    """
    if not fields.keys() >= set(Template(line).get_identifiers()):
        return ""
    indent = line[: len(line) - len(line.lstrip())]
    return Template(line).substitute(fields).replace("\n", f"\n{indent}") + "\n"


def _comment(topic: str, reason: str) -> str:
    text = f"Guessed {topic}: " + "".join(c if c.isprintable() else " " for c in reason)
    return "\n".join(f"# {line}" for line in textwrap.wrap(text, _WIDTH, break_long_words=False))


def _flow(value: Any) -> str:
    match value:
        case str():
            return _text(literal(value))
        case dict():
            return "{" + ", ".join(f"{key}: {_flow(inner)}" for key, inner in value.items()) + "}"
        case list() | tuple():
            return _wrapped(value, 2)
        case float() if value.is_integer():
            return str(int(value))
    return json.dumps(value)


def _wrapped(values: list[Any] | tuple[Any, ...], indent: int) -> str:
    items = [_flow(value) for value in values]
    if len(line := ", ".join(items)) < 60:
        return f"[{line}]"
    rows = [""]
    for item in items:
        rows += [""] if rows[-1] and len(rows[-1]) + len(item) > _WIDTH - 10 else []
        rows[-1] += f"{item}, "
    return "[" + "".join(f"\n{' ' * indent}{row.rstrip()}" for row in rows)[:-1] + "]"


def _text(text: str) -> str:
    """As YAML, quoted unless it could be nothing but that text."""
    if _PLAIN.fullmatch(text):
        return text
    escaped = (c if c.isprintable() and c not in '"\\\xa0' else f"\\U{ord(c):08x}" for c in text)
    return f'"{"".join(escaped)}"'


def _short(value: float) -> float:
    return float(f"{value:.2g}")


def _either_way(value: float) -> list[float]:
    return [-_short(value), _short(value)]
