"""Refuses every option and element that the core would get wrong. What no rule knows is refused.

Sensors, and the odd forms of tendons and actuators, are refused where their tables are made.
"""

from collections.abc import Collection

import mujoco
import numpy as np

from mjbatch.variants.fields import DERIVED, Array
from mjbatch.vector.models import Models, refuse, word

_ABSENT = {"nflex": "flex", "nplugin": "plugin"}  # The size that must be zero: the kind of element.
_ZERO = {  # The field that must be zero: the kind of element, and what it would have.
    "jnt_stiffnesspoly": ("joint", "a nonlinear spring"),
    "dof_dampingpoly": ("dof", "nonlinear damping"),
    "geom_surfacevel": ("geom", "a surface velocity"),
    "geom_adhesion": ("geom", "adhesion"),
    "pair_adhesion": ("pair", "adhesion"),
    "tendon_stiffnesspoly": ("tendon", "a nonlinear spring"),
    "tendon_dampingpoly": ("tendon", "nonlinear damping"),
    "tendon_capnum": ("tendon", "capstan friction"),
    "actuator_dampingpoly": ("actuator", "nonlinear damping"),
    "actuator_delay": ("actuator", "a delay"),
    "sensor_delay": ("sensor", "a delay"),
    "sensor_interval": ("sensor", "an interval"),
}
_NEGATIVE = {  # The same for addresses.
    "jnt_plasticadr": ("joint", "a plastic spring"),
    "tendon_plasticadr": ("tendon", "a plastic spring"),
    "actuator_historyadr": ("actuator", "a history"),
    "sensor_historyadr": ("sensor", "a history"),
}
_CHOICES = {  # The field: the kind of element, its enum, and the values allowed.
    "eq_type": ("equality", mujoco.mjtEq, ("connect", "weld", "joint", "tendon")),
    "actuator_trntype": ("actuator", mujoco.mjtTrn, ("joint", "jointinparent", "tendon", "site")),
    "actuator_dyntype": (
        "actuator",
        mujoco.mjtDyn,
        ("none", "integrator", "filter", "filterexact"),
    ),
    "actuator_gaintype": ("actuator", mujoco.mjtGain, ("fixed", "affine")),
    "actuator_biastype": ("actuator", mujoco.mjtBias, ("none", "affine")),
}
_OPTION_CHOICES = {
    "integrator": (mujoco.mjtIntegrator, ("euler", "implicitfast", "rk4")),
    "cone": (mujoco.mjtCone, ("pyramidal", "elliptic")),
    "solmix": (mujoco.mjtSolMix, ("average",)),
    "fricmix": (mujoco.mjtFricMix, ("max", "geometric", "min")),
}
_ZERO_OPTIONS = ("noslip_iterations", "disableactuator")
_CONVERGED = {"iterations": (10, np.inf), "ls_iterations": (10, np.inf), "tolerance": (0, 1e-6)}
_MUTED = {  # The flag: the fields that the core sees as zero where it is disabled.
    "gravity": ("opt.gravity",),
    "equality": ("eq_active",),
    "frictionloss": ("dof_frictionloss", "tendon_frictionloss"),
    "limit": ("jnt_limited", "tendon_limited"),
    "spring": ("jnt_stiffness", "tendon_stiffness"),
    "damper": ("dof_damping", "tendon_damping", "actuator_damping"),
    "clampctrl": ("actuator_ctrllimited",),
}
_MAY_BE_DISABLED = (
    *_MUTED,
    *("constraint", "contact", "filterparent", "eulerdamp", "refsafe", "nativeccd", "multiccd"),
    *("warmstart", "midphase", "autoreset", "island"),  # These change no result.
)
_MAY_BE_ENABLED = ("energy",)
_CALLBACKS = ("control", "passive", "contactfilter")  # The others serve refused elements only.
_INERT_PREFIXES = ("cam_", "light_", "mat_", "numeric_", "key_")
_INERT_SUFFIXES = ("_rgba", "_user", "_matid", "_group", "_castshadow")
_INERT = {
    *("sensor_noise", "actuator_lengthrange", "actuator_cranklength", "tendon_width"),
    "eq_active0",
}


def is_inert(field: str) -> bool:
    """Whether the core's steps never read a model field, and need not."""
    return field in _INERT or field.startswith(_INERT_PREFIXES) or field.endswith(_INERT_SUFFIXES)


def muted_fields(models: Models) -> set[str]:
    flags = {flag for flag in _MUTED if models.disables(flag)}
    if models.disables("constraint"):
        flags |= {"equality", "frictionloss", "limit"}
    muted = {field for flag in flags for field in _MUTED[flag]}
    if {"spring", "damper"} <= flags:  # Then MuJoCo drops every passive force.
        muted |= {"body_gravcomp", "opt.density", "opt.viscosity"}
    return muted


def shortcuts_of_solver(options: mujoco.MjOption) -> list[str]:
    """The options with which MuJoCo stops short of the solution that the core finds."""
    solver = word(mujoco.mjtSolver, options.solver)
    return [f"solver={solver}"] * (solver != "newton") + [
        f"{name}={getattr(options, name)}"
        for name, (low, high) in _CONVERGED.items()
        if not low <= getattr(options, name) <= high
    ]


def tendon_armatures(models: Models) -> Array:
    """For each tendon, whether it or one of its actuators has armature in some simulation."""
    model, found = models.model, np.array(models.values("tendon_armature").any(axis=0))
    drives = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_TENDON)
    found[model.actuator_trnid[drives & models.values("actuator_armature").any(axis=0), 0]] = True
    return found


def check_support(models: Models, core_fields: Collection[str]) -> None:
    _check_options(models.model.opt)
    _check_elements(models)
    for name in _CALLBACKS:
        if getattr(mujoco, f"get_mjcb_{name}")() is not None:
            refuse(f"the callback mjcb_{name}")
    for field in models.rows:
        if not (field in core_fields or field in DERIVED or field in _ZERO or is_inert(field)):
            refuse(f"a different {field} in each simulation")


def _check_options(options: mujoco.MjOption) -> None:
    for name, (enum, allowed) in _OPTION_CHOICES.items():
        if (chosen := word(enum, getattr(options, name))) not in allowed:
            refuse(f"the option {name}={chosen} (only {', '.join(allowed)})")
    for name in _ZERO_OPTIONS:
        if value := getattr(options, name):
            refuse(f"the option {name}={value} (only 0)")
    for bit in (1 << shift for shift in range(31)):
        if options.enableflags & bit and word(mujoco.mjtEnableBit, bit) not in _MAY_BE_ENABLED:
            refuse(f"enabling the flag {word(mujoco.mjtEnableBit, bit)}")
        if options.disableflags & bit and word(mujoco.mjtDisableBit, bit) not in _MAY_BE_DISABLED:
            refuse(f"disabling the flag {word(mujoco.mjtDisableBit, bit)}")


def _check_elements(models: Models) -> None:
    model = models.model
    for size, kind in _ABSENT.items():
        if getattr(model, size):
            refuse(f"{models.name(kind, 0)}, or any other {kind}")
    for field, (kind, enum, allowed) in _CHOICES.items():
        for index, value in enumerate(getattr(model, field)):
            if (chosen := word(enum, value)) not in allowed:
                refuse(f"{models.name(kind, index)}, whose {field.partition('_')[2]} is {chosen}")

    def forbid(kind: str, feature: str, present: Array) -> None:
        if len(found := np.argwhere(present)):
            refuse(f"{models.name(kind, found[0][1])}, which has {feature}")

    for field, (kind, feature) in _ZERO.items():
        forbid(kind, feature, models.values(field) != 0)
    for field, (kind, feature) in _NEGATIVE.items():
        forbid(kind, feature, models.values(field) >= 0)
    for kind in ("dof", "tendon", "actuator"):
        forbid(kind, "negative damping", models.values(f"{kind}_damping") < 0)
    is_spatial = model.tendon_type == int(mujoco.mjtTendon.mjTENDON_SPATIAL)
    forbid("tendon", "a spatial path and armature", (tendon_armatures(models) & is_spatial)[None])
    if models.values("opt.density").any() or models.values("opt.viscosity").any():
        forbid("geom", "the ellipsoid fluid model", models.values("geom_fluid") != 0)
