"""Fills a task's template with values, as YAML in which the user's names stay text."""

import json
import re
import textwrap
from collections.abc import Mapping
from dataclasses import asdict
from string import Template
from typing import Any

from unilab.config.builtin import TEMPLATES
from unilab.config.paths import literal
from unisim import RobotGuess

_WIDTH = 88
_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)[A-Za-z_][\w./-]*", re.ASCII)


def filled_template(
    kind: str,
    guess: RobotGuess,
    source: str,
    values: Mapping[str, Any],
    blocks: Mapping[str, str],
    reasons: Mapping[str, str],
) -> str:
    """`blocks` are YAML already."""
    physics = {key: value for key, value in asdict(guess.physics).items() if value is not None}
    values = {"physics": physics, "joints": guess.joints or None, **values}
    fields = {key: flow(value) for key, value in values.items() if value is not None}
    fields |= {f"why_{topic}": _comment(topic, reason) for topic, reason in reasons.items()}
    fields |= {"entity": _entity(guess, source, fields), **blocks}
    template = (TEMPLATES / f"{kind}.yaml").read_text(encoding="utf-8")
    return "".join(_filled(line, fields) for line in template.splitlines())


def _entity(guess: RobotGuess, source: str, fields: Mapping[str, str]) -> str:
    entity = guess.entity
    lines = [f"source: {flow(source)}"]
    lines += [f"base: {entity.base}"] if entity.base else []
    lines += [fields["why_executor"]]
    lines += (
        [] if entity.self_collision else [fields["why_self_collision"], "self_collision: false"]
    )
    lines += [] if entity.scenery else [fields["why_scenery"], "scenery: false"]
    lines += [fields["why_pose"]]
    lines += [f"{k}: {flow(v)}" for k, v in (("pos", entity.pos), ("quat", entity.quat)) if v]
    pose = {**guess.joint_pos, **guess.other_joint_pos}
    lines += ["joint_pos:" if pose else "joint_pos: {}"]
    lines += [f"  {quoted(joint)}: {flow(value)}" for joint, value in pose.items()]
    lines += [fields["why_gains"], "actuators:" if entity.actuators else "actuators: {}"]
    for number, group in enumerate(entity.actuators, 1):
        lines += [f"  group_{number}:", f"    joints: {wrapped(group.joints, 6)}"]
        values = {
            "kind": None if group.kind == "position" else group.kind,
            "stiffness": group.stiffness,
            "damping": group.damping,
            "armature": group.armature,
            "stall_effort": group.stall_effort,
            "no_load_speed": group.no_load_speed,
        }
        lines += [f"    {key}: {flow(value)}" for key, value in values.items() if value is not None]
    lines += ["sites:"] if entity.sites else []
    for site in entity.sites:
        frame = {"body": site.body, "pos": site.pos, "quat": site.quat}
        lines += [f"  {quoted(site.name)}: {flow(frame)}"]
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


def flow(value: Any) -> str:
    match value:
        case str():
            return quoted(literal(value))
        case dict():
            return (
                "{"
                + ", ".join(f"{quoted(key)}: {flow(inner)}" for key, inner in value.items())
                + "}"
            )
        case list() | tuple():
            return wrapped(value, 2)
        case float() if value.is_integer():
            return str(int(value))
    return json.dumps(value)


def wrapped(values: list[Any] | tuple[Any, ...], indent: int) -> str:
    items = [flow(value) for value in values]
    if len(line := ", ".join(items)) < 60:
        return f"[{line}]"
    rows = [""]
    for item in items:
        rows += [""] if rows[-1] and len(rows[-1]) + len(item) > _WIDTH - 10 else []
        rows[-1] += f"{item}, "
    return "[" + "".join(f"\n{' ' * indent}{row.rstrip()}" for row in rows)[:-1] + "]"


def quoted(text: str) -> str:
    """As YAML, quoted unless it could be nothing but that text."""
    if _PLAIN.fullmatch(text):
        return text
    escaped = (c if c.isprintable() and c not in '"\\\xa0' else f"\\U{ord(c):08x}" for c in text)
    return f'"{"".join(escaped)}"'


def short(value: float) -> float:
    return float(f"{value:.2g}")


def either_way(value: float) -> list[float]:
    return [-short(value), short(value)]
