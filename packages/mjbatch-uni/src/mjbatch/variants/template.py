"""Compiles a pool's scene from one variant's spec, with room for all the pool's variants.

The compiled scene has the right structure and meshes. The entity's values in it are placeholders.
"""

from collections.abc import Callable
from dataclasses import dataclass

import mujoco
import numpy as np

from mjbatch.variants.fields import VALUES, Array
from mjbatch.variants.layout import VariantError
from mjbatch.variants.meshes import MeshSource, mesh_digest
from mjbatch.variants.variant import SLOT_KINDS, Place, Variant, compile_for

_OBJ = mujoco.mjtObj
_ELEMENTS = {  # extent: (the list in MjSpec, the kind of object)
    "nbody": ("bodies", _OBJ.mjOBJ_BODY),
    "njnt": ("joints", _OBJ.mjOBJ_JOINT),
    "ngeom": ("geoms", _OBJ.mjOBJ_GEOM),
    "nsite": ("sites", _OBJ.mjOBJ_SITE),
    "ncam": ("cameras", _OBJ.mjOBJ_CAMERA),
    "nlight": ("lights", _OBJ.mjOBJ_LIGHT),
    "npair": ("pairs", _OBJ.mjOBJ_PAIR),
    "neq": ("equalities", _OBJ.mjOBJ_EQUALITY),
    "ntendon": ("tendons", _OBJ.mjOBJ_TENDON),
    "nactuator": ("actuators", _OBJ.mjOBJ_ACTUATOR),
    "nsensor": ("sensors", _OBJ.mjOBJ_SENSOR),
    "nnumeric": ("numerics", _OBJ.mjOBJ_NUMERIC),
    "nkey": ("keys", _OBJ.mjOBJ_KEY),
}
_UNNAMED = "unnamed#"
"""Starts the name by which an unnamed element is followed into the scene."""


@dataclass(frozen=True)
class Scene:
    model: mujoco.MjModel
    ids: dict[str, Array]
    """By extent, the scene's index of each of the entity's entries (of each slot, for geoms)."""
    places: dict[str, list[Place]]
    """Of the geom slots and the site slots."""
    mesh_ids: dict[str, int]
    """By digest."""


class Template:
    """The first variant of a topology. Takes over `spec`, which was compiled to `model`."""

    def __init__(self, variant: Variant, spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
        self.variant = variant
        self.values: dict[str, Array] = {field: getattr(model, field).copy() for field in VALUES}
        self._spec = spec
        self._meshes = {  # Those that stay as they are when slots replace the geoms in frames.
            mesh_digest(model, mesh.id)
            for mesh in spec.meshes
            if np.array_equal(mesh.scale, model.mesh_scale[mesh.id])
        }
        self._names: dict[str, list[str]] = {}
        for extent, (elements, _) in _ELEMENTS.items():
            ordered = sorted(getattr(spec, elements), key=lambda element: element.id)
            for element in ordered:
                element.name = element.name or f"{_UNNAMED}{element.id}"
            self._names[extent] = [element.name for element in ordered]
        for mesh in spec.meshes:
            mesh.needhull = bool(model.mesh_graphadr[mesh.id] >= 0)
        if variant.fixed_slots:
            self._meshes = meshes_of(variant)
            return
        for body in spec.bodies[1:]:
            if not body.explicitinertial:
                compiled = model.body(body.id)
                body.mass, body.inertia = compiled.mass[0], compiled.inertia
                body.ipos, body.iquat = compiled.ipos, compiled.iquat
                body.explicitinertial = True

    def compile_scene(
        self,
        variants: list[Variant],
        sources: dict[str, MeshSource],
        build_scene: Callable[[mujoco.MjSpec], mujoco.MjSpec],
        prefix: str,
        root: str,
    ) -> Scene:
        spec, names = self._spec.copy(), dict(self._names)
        places = {
            kind: sorted({place for variant in variants for place in variant.places[kind]})
            for kind in SLOT_KINDS
        }
        if not self.variant.fixed_slots:
            for kind in SLOT_KINDS:
                names[f"n{kind}"] = _slot_names(variants, kind, places[kind])
                self._make_slots(spec, kind, places[kind], names[f"n{kind}"])
        _rename_body(spec, names["nbody"][1], root)
        names["nbody"] = [root, *names["nbody"][2:]]

        scene = build_scene(spec)
        # Either would remove what only other variants need, and neither changes the physics.
        scene.compiler.fusestatic = scene.compiler.discardvisual = False
        for digest in sorted(set().union(*map(meshes_of, variants)) - self._meshes):
            sources[digest].add_to(scene, prefix + digest)
        unnamed = {}
        for extent, (elements, _) in _ELEMENTS.items():
            for element in getattr(scene, elements) if extent != "nkey" else ():
                if element.name.startswith(prefix + _UNNAMED):
                    unnamed[extent, element.name.removeprefix(prefix)] = element
                    element.name = ""
        model = compile_for(variants[0].name, scene, " in the scene")

        def find(extent: str, name: str) -> int:
            if (extent, name) in unnamed:
                return int(unnamed[extent, name].id)
            index = int(mujoco.mj_name2id(model, _ELEMENTS[extent][1], prefix + name))
            if index < 0:
                raise ValueError(
                    f"the scene has no {prefix + name!r} among its {_ELEMENTS[extent][0]}: "
                    f"build_scene must attach the whole template with the prefix {prefix!r}"
                )
            return index

        ids = {e: np.array([find(e, name) for name in names[e]], dtype=int) for e in names}
        mesh_ids = {mesh_digest(model, mesh): mesh for mesh in range(model.nmesh)}
        for variant in variants:
            # A mesh geom without its mesh would crash the process.
            if not meshes_of(variant) <= mesh_ids.keys():
                raise VariantError(
                    f"a mesh of variant {variant.name!r} came out differently in the scene; "
                    "give its file as an absolute path, and leave it unchanged while pooling"
                )
        return Scene(model, ids | _entries(model, ids), places, mesh_ids)

    def _make_slots(
        self, spec: mujoco.MjSpec, kind: str, places: list[Place], names: list[str]
    ) -> None:
        """Replace the geoms or sites with a primitive per slot."""
        for element in getattr(spec, f"{kind}s"):
            element.name = ""  # So that what refers to it stays, and finds the slot.
            spec.delete(element)
        own = {place: index for index, place in enumerate(self.variant.places[kind])}
        for place, name in zip(places, names, strict=True):
            slot = getattr(spec.body(self._names["nbody"][place[0]]), f"add_{kind}")(name=name)
            slot.meshname = slot.material = ""
            slot.fromto[0] = np.nan
            slot.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
            slot.type, slot.size = mujoco.mjtGeom.mjGEOM_SPHERE, [0.01] * 3
            slot.userdata = [0.0] * self.values[f"{kind}_user"].shape[1]
            if kind == "geom":  # Only geoms compiled as colliding get a bounding volume.
                slot.contype = slot.conaffinity = 1
            if place in own:  # The compiler measures tendons and sliders against these.
                shape, size, slot.pos, slot.quat = (
                    self.values[f"{kind}_{field}"][own[place]]
                    for field in ("type", "size", "pos", "quat")
                )
                if shape != mujoco.mjtGeom.mjGEOM_MESH:
                    slot.type, slot.size = mujoco.mjtGeom(shape), size


def meshes_of(variant: Variant) -> set[str]:
    return {digest for digests in variant.meshes.values() for digest in digests if digest}


def _slot_names(variants: list[Variant], kind: str, places: list[Place]) -> list[str]:
    """A slot has a name only if every variant calls it that."""
    shared = set.intersection(
        *(set(zip(variant.places[kind], variant.names[kind], strict=True)) for variant in variants)
    )
    named = dict(shared)
    return [named.get(place) or f"{_UNNAMED}{slot}" for slot, place in enumerate(places)]


def _rename_body(spec: mujoco.MjSpec, old: str, new: str) -> None:
    """Rename a body, and everything that refers to it."""
    if old == new:
        return
    spec.body(old).name = new
    bodies = (_OBJ.mjOBJ_BODY, _OBJ.mjOBJ_XBODY)
    between_bodies = [equality for equality in spec.equalities if equality.objtype in bodies]
    references = {
        "objname": [sensor for sensor in spec.sensors if sensor.objtype in bodies],
        "refname": [sensor for sensor in spec.sensors if sensor.reftype in bodies],
        "name1": between_bodies,
        "name2": between_bodies,
        "bodyname1": spec.excludes,
        "bodyname2": spec.excludes,
        "target": [a for a in spec.actuators if a.trntype == mujoco.mjtTrn.mjTRN_BODY],
        "targetbody": [*spec.cameras, *spec.lights],
    }
    for attribute, elements in references.items():
        for element in elements:
            if getattr(element, attribute) == old:
                setattr(element, attribute, new)


def _entries(model: mujoco.MjModel, ids: dict[str, Array]) -> dict[str, Array]:
    """The entity's indices in the arrays where one element has several entries."""

    def spans(owners: str, starts: Array, counts: Array) -> Array:
        return np.array([starts[i] + n for i in ids[owners] for n in range(counts[i])], dtype=int)

    qpos, dofs = model.jnt_qposadr, model.jnt_dofadr
    return {
        "nq": spans("njnt", qpos, np.diff(qpos, append=model.nq)),
        "nv": spans("njnt", dofs, np.diff(dofs, append=model.nv)),
        "nu": spans("nactuator", model.actuator_ctrladr, model.actuator_ctrlnum),
        "na": spans("nactuator", model.actuator_actadr, model.actuator_actnum),
        "nout": spans("nactuator", model.actuator_outadr, model.actuator_outnum),
        "nwrap": spans("ntendon", model.tendon_adr, model.tendon_num),
        "nnumericdata": spans("nnumeric", model.numeric_adr, model.numeric_size),
        "mocap_pos": spans("nbody", 3 * model.body_mocapid, 3 * (model.body_mocapid >= 0)),
        "mocap_quat": spans("nbody", 4 * model.body_mocapid, 4 * (model.body_mocapid >= 0)),
    }
