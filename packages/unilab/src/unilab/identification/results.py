"""A fit as plain data, and as a task fragment that randomizes around it."""

import logging
import os
import re
from pathlib import Path

import numpy as np
import yaml

from unilab.base.files import replacing
from unilab.config.paths import literal
from unilab.config.tree import Tree
from unilab.identification.fit import QUANTITIES, Fit
from unilab.identification.log import Log
from unilab.identification.stand import JOINT_TERMS, Stand

_SPREAD = {"armature": 0.1, "friction": 0.3, "damping": 0.3, "strength": 0.1}
"""The least width of a range, to either side. Heat and wear change friction most."""
_DELAY_SPREAD_S = 0.005
_POOR = 0.15  # of a joint's motion

_log = logging.getLogger("unilab")


def describe(fit: Fit, log: Log) -> Tree:
    """Nothing counts as determined of a joint that the model does not follow."""
    before, after = (
        np.sqrt(np.square(each - fit.measured).mean(0)) for each in (fit.before, fit.fitted)
    )
    noise = np.diff(fit.fitted - fit.measured, axis=0).std(0)
    is_poor = (after > _POOR * fit.measured.std(0)) & (after > noise)
    determined = fit.determined & ~np.append(np.tile(is_poor, len(QUANTITIES)), is_poor.any())

    def estimate(place: int, share: float, least: float = 0.0) -> Tree:
        value, uncertainty = float(fit.values[place]), float(fit.uncertainty[place])
        reach, is_known = max(uncertainty, share * value, least), bool(determined[place])
        ends = [float(f"{end:.3g}") for end in (max(value - reach, 0.0), value + reach)]
        return {
            "value": value,
            "uncertainty": uncertainty,
            "determined": is_known,
            "range": ends if is_known else None,
        }

    joints: Tree = {
        joint: {
            name: estimate(row * len(log.joints) + place, _SPREAD[name])
            for row, name in enumerate(QUANTITIES)
        }
        | {"error_before": float(before[place]), "error": float(after[place])}
        for place, joint in enumerate(log.joints)
    }
    delay = estimate(-1, 0.0, _DELAY_SPREAD_S)
    unknown = [
        f"{joint}.{name}"
        for joint in joints
        for name in QUANTITIES
        if not joints[joint][name]["range"]
    ]
    strengths = {name: each["strength"] for name, each in joints.items()}
    if odd := [n for n, s in strengths.items() if s["determined"] and not 0.6 < s["value"] < 1.4]:
        _log.warning(f"the strength of {', '.join(odd)} is far from 1; check the gains and masses")
    if poor := np.array(log.joints)[is_poor].tolist():
        _log.warning(
            f"no values make the model follow {', '.join(poor)}, so their fit is not used; check "
            "those columns' names, signs and gains, and that the limbs touched nothing"
        )
    return {
        "seconds": fit.seconds,
        "timestep_s": fit.timestep_s,
        "delay_s": delay,
        "joints": joints,
        "undetermined": unknown + ["delay_s"] * (not delay["determined"]),
        "poorly_fitted": poor,
    }


def write_fragment(result: Tree, stand: Stand, path: Path) -> None:
    """What the log cannot determine is left as the task has it."""
    events, fitted = Tree(), list[str]()
    for place, (joint, values) in enumerate(result["joints"].items()):
        known = {name: values[name] for name in QUANTITIES if values[name]["determined"]}
        name = re.sub(r"\W", "_", joint)
        name += f"_{place}" * (name != joint)
        for key, func, names in (
            ("joint", "randomize_joints", JOINT_TERMS),
            ("motor", "randomize_motor_strength", ["strength"]),
        ):
            if draws := {each: {"set": known[each]["range"]} for each in names if each in known}:
                params = {"entity": stand.entity.name, "joints": [literal(joint)], **draws}
                events[f"{key}_{name}"] = {"func": func, "mode": "startup", "params": params}
        told = (
            f"{q} {known[q]['value']:.3g}" if q in known else f"{q} unknown" for q in QUANTITIES
        )
        fitted.append(f"#   {name}: {', '.join(told)}\n")
    env: Tree = {"events": events}
    if (delay := result["delay_s"])["determined"]:
        env["actions"] = {action: {"delay_s": list(delay["range"])} for action in stand.actions}
        fitted.append(f"#   delay: {delay['value']:.3g} s\n")
    task = stand.task
    if task is not None and Path(task).is_file():
        task = os.path.relpath(Path(task).resolve(), path.resolve().parent)
    tree = {"env": env} if task is None else {"defaults": [task], "env": env}
    heading = f"# Fitted by `unilab identify`, with physics steps of {result['timestep_s']:g} s:\n"
    body = yaml.safe_dump(tree, sort_keys=False, default_flow_style=None, allow_unicode=True)
    with replacing(path) as scratch:
        scratch.write_text(heading + "".join(fitted) + body, encoding="utf-8")
