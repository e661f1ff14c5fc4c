"""Settles the scene's physics options: the plan's, else a model file's, else MuJoCo's defaults.

MuJoCo itself keeps only the parent's options when a model is attached. Here a file's value survives
unless the plan or an earlier file says otherwise, and every value that is lost is reported.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import mujoco
import numpy as np

from unisim.plan import PhysicsOptions

_CHOICES = {
    "integrator": {
        "euler": int(mujoco.mjtIntegrator.mjINT_EULER),
        "rk4": int(mujoco.mjtIntegrator.mjINT_RK4),
        "implicit": int(mujoco.mjtIntegrator.mjINT_IMPLICIT),
        "implicitfast": int(mujoco.mjtIntegrator.mjINT_IMPLICITFAST),
    },
    "cone": {
        "pyramidal": int(mujoco.mjtCone.mjCONE_PYRAMIDAL),
        "elliptic": int(mujoco.mjtCone.mjCONE_ELLIPTIC),
    },
}
_NAMES = [name for name in dir(mujoco.MjOption) if not name.startswith("_")]


def _values(spec: mujoco.MjSpec) -> dict[str, Any]:
    return {name: np.asarray(getattr(spec.option, name)).tolist() for name in _NAMES}


_DEFAULTS = _values(mujoco.MjSpec())


def stated_options(spec: mujoco.MjSpec) -> dict[str, Any]:
    """The options in which a file departs from MuJoCo's defaults."""
    return {name: value for name, value in _values(spec).items() if value != _DEFAULTS[name]}


def chosen_options(physics: PhysicsOptions) -> dict[str, Any]:
    """Those that a plan sets, in MuJoCo's names and numbers."""
    stated = {k.removesuffix("_s"): v for k, v in asdict(physics).items() if v is not None}
    return {
        name: _CHOICES[name][value] if name in _CHOICES else np.asarray(value).tolist()
        for name, value in stated.items()
    }


def settle_options(
    physics: PhysicsOptions, files: Mapping[str, Mapping[str, Any]], notes: list[str]
) -> dict[str, Any]:
    """The value of each option, given the `stated_options` of each file by its owner's name."""
    chosen = chosen_options(physics)
    for owner, stated in files.items():
        lost = [
            f"{name}={_show(name, value)} (the scene has {_show(name, chosen[name])})"
            for name, value in stated.items()
            if chosen.setdefault(name, value) != value
        ]
        if lost:
            notes.append(f"physics options of {owner} that are not used: {', '.join(lost)}")
    if chosen.get("enableflags", 0) & (sleep := int(mujoco.mjtEnableBit.mjENBL_SLEEP)):
        chosen["enableflags"] &= ~sleep
        notes.append("the flag sleep is not used, since a batch cannot hold it; bodies stay awake")
    return _DEFAULTS | chosen


def set_options(spec: mujoco.MjSpec, options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        setattr(spec.option, name, value)


def _show(name: str, value: Any) -> str:
    words = {number: word for word, number in _CHOICES.get(name, {}).items()}
    return words.get(value, str(value)) if words else str(value)
