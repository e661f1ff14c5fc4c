"""Works out the model fields of each variant in a pool's scene, derived constants included.

The scene's model ends up as the first variant, and a field gets rows only if the variants differ in
it. A slot that a variant does not use holds an invisible speck that collides with nothing.
"""

import mujoco
import numpy as np

from mjbatch.variants.fields import DERIVED, EXTENT, Array
from mjbatch.variants.layout import wraps_geom
from mjbatch.variants.template import Scene, Template
from mjbatch.variants.variant import SLOT_KINDS, Variant

_SPECK_M = 1e-6
_UNUSED_SLOT = {
    "geom_type": int(mujoco.mjtGeom.mjGEOM_SPHERE),
    "geom_size": (_SPECK_M, 0.0, 0.0),
    "geom_contype": 0,
    "geom_conaffinity": 0,
    "geom_fluid": 0.0,
    "geom_dataid": -1,
    "site_type": int(mujoco.mjtGeom.mjGEOM_SPHERE),
    "site_dataid": -1,
}
_KEYFRAME_EXTENT = {
    "key_qpos": "nq",
    "key_qvel": "nv",
    "key_act": "na",
    "key_ctrl": "nu",
    "key_mpos": "mocap_pos",
    "key_mquat": "mocap_quat",
}


def slots_of(variants: list[Variant], scene: Scene, kind: str) -> list[list[int]]:
    """For each variant, the slot that each of its geoms or sites takes."""
    slot_at = {place: slot for slot, place in enumerate(scene.places[kind])}
    return [[slot_at[place] for place in variant.places[kind]] for variant in variants]


def make_rows(variants: list[Variant], template: Template, scene: Scene) -> dict[str, Array]:
    """The fields that differ, each of shape (len(variants), ...). Overwrites `scene.model`."""
    model, rows = scene.model, {}
    for field, values in _stated_values(variants, template, scene).items():
        target, where = getattr(model, field), scene.ids[EXTENT[field]]
        index: tuple[Array, ...] = (where,)
        if field in _KEYFRAME_EXTENT:
            index = np.ix_(where, scene.ids[_KEYFRAME_EXTENT[field]])
        elif field.endswith("_user"):  # As wide as the widest in the scene.
            index = np.ix_(where, np.arange(values.shape[2]))
        elif field == "wrap_prm":
            values = np.where(wraps_geom(model)[where], target[where], values)
        target[index] = values[0]
        if (values != values[0]).any():
            rows[field] = np.repeat(target[None], len(variants), axis=0)
            everywhere: tuple[slice | Array, ...] = (slice(None), *index)
            rows[field][everywhere] = values
    rows |= _derived_constants(model, rows, len(variants))
    return {field: values for field, values in rows.items() if (values != values[0]).any()}


def _stated_values(variants: list[Variant], template: Template, scene: Scene) -> dict[str, Array]:
    """Each field of the entity alone, geoms and sites in their slots: (len(variants), ...)."""
    flat = {  # The entries of all variants, end to end.
        field: np.frombuffer(
            b"".join(variant.values.get(field, b"") for variant in variants), like.dtype
        ).reshape(-1, *like.shape[1:])
        for field, like in template.values.items()
        if any(field in variant.values for variant in variants)
    }
    stated = {}
    for kind in SLOT_KINDS:
        if not scene.places[kind]:
            continue
        digests = [digest for variant in variants for digest in variant.meshes[kind]]
        flat[f"{kind}_dataid"] = np.array([scene.mesh_ids.get(digest, -1) for digest in digests])
        entry, unused = _entry_of_slot(variants, scene, kind)
        for field in [field for field in flat if EXTENT[field] == f"n{kind}"]:
            stated[field] = flat.pop(field)[entry]
            if field in _UNUSED_SLOT:
                stated[field][unused] = _UNUSED_SLOT[field]
        stated[f"{kind}_rgba"][unused, 3] = 0.0  # Rays pass through what is transparent.
    if template.variant.fixed_slots:  # Already right, and may be a height field's id.
        stated.pop("geom_dataid", None)
    for field, values in flat.items():
        stated[field] = values.reshape(len(variants), -1, *values.shape[1:])
        if EXTENT[field] == "nbody":
            stated[field] = stated[field][:, 1:]
    return stated


def _entry_of_slot(variants: list[Variant], scene: Scene, kind: str) -> tuple[Array, Array]:
    """Which of the end-to-end entries fills each slot, and which slots are unused.

    An unused slot copies a neighbour on its body. That adds no difference between variants, and
    keeps the speck inside a real geom, out of the way of bounding volumes and distance sensors.
    """
    bodies = np.array([body for body, _, _ in scene.places[kind]])
    entry = np.zeros((len(variants), len(bodies)), dtype=int)
    unused = np.ones(entry.shape, dtype=bool)
    start = 0
    for row, slots in enumerate(slots_of(variants, scene, kind)):
        if slots:
            entry[row] = start + np.searchsorted(bodies[slots], bodies).clip(max=len(slots) - 1)
            entry[row, slots] = start + np.arange(len(slots))
            unused[row, slots] = False
            start += len(slots)
    return entry, unused


def _derived_constants(
    model: mujoco.MjModel, rows: dict[str, Array], count: int
) -> dict[str, Array]:
    """Run `mj_setConst` once per variant, the first one last, and collect what it writes."""
    data = mujoco.MjData(model)
    outputs = {field: getattr(model, field) for field in DERIVED}
    # The bounding volumes of the meshes, which never change, follow those of the bodies.
    outputs["bvh_aabb"] = model.bvh_aabb[: model.body_bvhnum.sum()]
    derived = {field: np.repeat(output[None], count, axis=0) for field, output in outputs.items()}
    copy_in = [(getattr(model, field), values) for field, values in rows.items()]
    copy_out = [(derived[field], output) for field, output in outputs.items() if output.size]
    for variant in reversed(range(count)):
        for target, values in copy_in:
            target[:] = values[variant]
        mujoco.mj_setConst(model, data)
        for values, output in copy_out:
            values[variant] = output
    return derived
