"""Refuses every option and element that the core would get wrong. What no rule knows is refused.

Geom pairs and sensors are refused where their tables are made.
"""

import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import mujoco
import numpy as np

from mjbatch.executor import UnsupportedError
from mjbatch.variants.fields import DERIVED, Array, model_field

FILTER_FIELDS = ("geom_type", "geom_contype", "geom_conaffinity", "geom_condim", "geom_priority")
"""They decide which pairs the core looks at, so they cannot change once it is set up."""

_ABSENT = {  # The size that must be zero: the kind of element.
    "ntendon": "tendon",
    "neq": "equality",
    "npair": "pair",
    "nflex": "flex",
    "nplugin": "plugin",
}
_ZERO = {  # The field that must be zero: the kind of element, and what it would have.
    "body_gravcomp": ("body", "gravity compensation"),
    "jnt_stiffnesspoly": ("joint", "a nonlinear spring"),
    "dof_dampingpoly": ("dof", "nonlinear damping"),
    "geom_surfacevel": ("geom", "a surface velocity"),
    "geom_adhesion": ("geom", "adhesion"),
    "actuator_damping": ("actuator", "damping of its own"),
    "actuator_dampingpoly": ("actuator", "damping of its own"),
    "actuator_armature": ("actuator", "armature of its own"),
    "actuator_delay": ("actuator", "a delay"),
    "sensor_delay": ("sensor", "a delay"),
    "sensor_interval": ("sensor", "an interval"),
}
_NEGATIVE = {  # The same for addresses.
    "body_mocapid": ("body", "motion capture"),
    "jnt_plasticadr": ("joint", "a plastic spring"),
    "actuator_historyadr": ("actuator", "a history"),
    "sensor_historyadr": ("sensor", "a history"),
}
_CHOICES = {  # The field: the kind of element, its enum, and the values allowed.
    "jnt_type": ("joint", mujoco.mjtJoint, ("free", "hinge", "slide")),
    "actuator_trntype": ("actuator", mujoco.mjtTrn, ("joint", "jointinparent")),
    "actuator_dyntype": ("actuator", mujoco.mjtDyn, ("none",)),
    "actuator_gaintype": ("actuator", mujoco.mjtGain, ("fixed", "affine")),
    "actuator_biastype": ("actuator", mujoco.mjtBias, ("none", "affine")),
}
_OPTION_CHOICES = {
    "integrator": (mujoco.mjtIntegrator, ("euler", "implicitfast")),
    "cone": (mujoco.mjtCone, ("pyramidal",)),
    "solver": (mujoco.mjtSolver, ("newton",)),
    "solmix": (mujoco.mjtSolMix, ("average",)),
    "fricmix": (mujoco.mjtFricMix, ("max", "geometric", "min")),
}
_OPTION_RANGES = {
    # The core solves to convergence, so it cannot imitate a solver that is cut short.
    "iterations": (10, np.inf),
    "ls_iterations": (10, np.inf),
    "tolerance": (0, 1e-6),
    "noslip_iterations": (0, 0),
    "density": (0, 0),
    "viscosity": (0, 0),
    "disableactuator": (0, 0),
}
_MAY_BE_DISABLED = (
    *("contact", "filterparent", "eulerdamp", "refsafe"),  # The core follows these.
    *("equality", "warmstart", "midphase", "autoreset", "nativeccd", "island", "multiccd"),
)
_MOST_LEVERAGE = 1e5  # At this, rounding is about 1 % of a hinge's inertia.
_CALLBACKS = ("control", "passive", "contactfilter")  # The others serve refused elements only.
_INERT_PREFIXES = ("cam_", "light_", "mat_", "numeric_", "key_")
_INERT_SUFFIXES = ("_rgba", "_user", "_matid", "_group", "_castshadow")
_INERT = {
    *("site_type", "site_size", "site_dataid", "geom_dataid", "sensor_noise"),
    *("actuator_lengthrange", "actuator_actrange", "actuator_dynprm", "actuator_cranklength"),
}


@dataclass(frozen=True)
class Models:
    """A model, and the fields in which its simulations differ, each of shape (k, ...)."""

    model: mujoco.MjModel
    rows: Mapping[str, Array]

    def values(self, field: str) -> Array:
        """Shape (k, ...), or (1, ...) if all have the same."""
        if field in self.rows:
            return np.asarray(self.rows[field])
        return np.asarray(model_field(self.model, field))[None]

    def name(self, kind: str, index: int) -> str:
        """Such as "geom 'foot'", or "geom 3 of body 'calf'"."""
        if kind == "dof":
            kind, index = "joint", self.model.dof_jntid[index]
        if name := mujoco.mj_id2name(self.model, mujoco.mju_str2Type(kind), index):
            return f"{kind} {name!r}"
        owners = {"geom": self.model.geom_bodyid, "joint": self.model.jnt_bodyid}.get(kind)
        return f"{kind} {index}" + (
            "" if owners is None else f" of {self.name('body', owners[index])}"
        )


def refuse(what: str) -> NoReturn:
    raise UnsupportedError(f"the vector executor does not support {what}")


@functools.cache
def word(enum: Any, value: int) -> str:
    """MJCF's word for a value of one of MuJoCo's enums."""
    return str(enum(value).name).partition("_")[2].lower()


def is_inert(field: str) -> bool:
    """Whether a model field has no bearing on anything that the core computes."""
    return field in _INERT or field.startswith(_INERT_PREFIXES) or field.endswith(_INERT_SUFFIXES)


def check_support(models: Models, core_fields: Collection[str]) -> None:
    _check_options(models.model.opt)
    _check_elements(models)
    _check_precision(models)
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
    for name, (low, high) in _OPTION_RANGES.items():
        if not low <= (value := getattr(options, name)) <= high:
            refuse(
                f"the option {name}={value} (only {f'{low} or more' if low else f'up to {high}'})"
            )
    for bit in (1 << shift for shift in range(31)):
        if options.enableflags & bit:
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
    for index, joint in enumerate(model.actuator_trnid[:, 0]):
        if model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE:
            refuse(f"{models.name('actuator', index)}, which drives a free joint")
        if model.actuator_ctrlnum[index] != 1 or model.actuator_actnum[index]:
            refuse(f"{models.name('actuator', index)}, which has a state or several controls")
    for field, (kind, feature) in (_ZERO | _NEGATIVE).items():
        values = models.values(field)
        if len(found := np.argwhere(values != 0 if field in _ZERO else values >= 0)):
            refuse(f"{models.name(kind, found[0][1])}, which has {feature}")
    if len(found := np.argwhere(models.values("dof_damping") < 0)):
        refuse(f"{models.name('dof', found[0][1])}, which has negative damping")


def _check_precision(models: Models) -> None:
    """The core takes inertias about the first body of a tree that turns. A hinge's own inertia is
    then the difference of numbers as large as its mass times its squared distance from there."""
    model = models.model
    offsets = np.linalg.norm(models.values("body_pos"), axis=-1)
    reach, turns = np.zeros_like(offsets), np.zeros(model.nbody, bool)
    turns[model.jnt_bodyid[model.jnt_type != int(mujoco.mjtJoint.mjJNT_SLIDE)]] = True
    for body, parent in enumerate(model.body_parentid):
        if turns[parent]:
            turns[body], reach[:, body] = True, reach[:, parent] + offsets[:, body]
    hinges = np.flatnonzero(model.jnt_type == int(mujoco.mjtJoint.mjJNT_HINGE))
    bodies, dofs = model.jnt_bodyid[hinges], model.jnt_dofadr[hinges]
    about_root = models.values("body_subtreemass")[:, bodies] * reach[:, bodies] ** 2
    leverage = (about_root * models.values("dof_invweight0")[:, dofs]).max(axis=0)
    if (leverage > _MOST_LEVERAGE).any():
        enough = about_root.max(axis=0)[leverage > _MOST_LEVERAGE].max() / _MOST_LEVERAGE
        refuse(
            f"{models.name('joint', hinges[leverage.argmax()])}, whose inertia is too small for "
            f"float32 so far from its root (give it an armature of {10 * enough:.0e})"
        )
