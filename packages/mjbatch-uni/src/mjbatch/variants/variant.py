"""Compiles one variant alone, and keeps the little that pooling needs of it.

A `Variant` holds neither a model nor a spec. Variants with equal `topology` fit one model.
"""

import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import mujoco
import numpy as np

from mjbatch.variants.fields import VALUES, Array, names_of
from mjbatch.variants.layout import Layout, VariantError, layout_of, topology_of
from mjbatch.variants.meshes import MeshSource, mesh_digest, mesh_source

SLOT_KINDS = {"geom": int(mujoco.mjtObj.mjOBJ_GEOM), "site": int(mujoco.mjtObj.mjOBJ_SITE)}

Place = tuple[int, int, int]
"""Where a geom or site lies: (body, run, position in the run). Sorting gives the model's order.

Each pinned element is a run of its own, between the runs of free elements before and after it. So
a pool can lengthen any run, and every variant still has its own order and the same pinned slots.
"""


@dataclass(frozen=True)
class Variant:
    name: str
    topology: Hashable
    names: dict[str, tuple[str, ...]]
    """Of its bodies (the world too), geoms and sites."""
    places: dict[str, list[Place]]
    meshes: dict[str, list[str]]
    """The mesh digest of each geom and site, "" where it has no mesh."""
    values: dict[str, bytes]
    """The raw content of each field of `VALUES` that is not empty."""
    fixed_slots: bool
    """Its geoms use assets that cannot leave its spec, so its pool keeps them as they are."""


class VariantReader:
    """Turns specs into `Variant`s, storing each distinct mesh and each distinct value once."""

    def __init__(self, pinned: Callable[[str], bool]) -> None:
        self.sources: dict[str, MeshSource] = {}
        self._pinned = pinned
        self._values: dict[bytes, bytes] = {}

    def read(
        self, name: str, spec: mujoco.MjSpec
    ) -> tuple[Variant, Layout, mujoco.MjSpec, mujoco.MjModel]:
        """The variant, its layout, and a compiled copy of `spec` with its model."""
        spec = spec.copy()
        spec.compiler.fusestatic = spec.compiler.discardvisual = False
        for body in spec.bodies[1:]:
            body.simple = False
        model = compile_for(name, spec)
        if model.nbody < 2 or model.body_geomnum[0] or (model.site_bodyid == 0).any():
            raise VariantError(
                f"variant {name!r} must have at least one body, and all its geoms and sites "
                "inside bodies"
            )

        structure, referred = topology_of(model)
        names = {"body": names_of(model, mujoco.mjtObj.mjOBJ_BODY, model.nbody)}
        places, meshes, pins = {}, {}, []
        digests = [sys.intern(mesh_digest(model, mesh)) for mesh in range(model.nmesh)]
        fixed = bool(model.nhfield or model.nplugin or model.nflex)
        fixed |= bool((model.sensor_objtype == mujoco.mjtObj.mjOBJ_MESH).any())
        for kind, obj in SLOT_KINDS.items():
            bodies = getattr(model, f"{kind}_bodyid").tolist()
            names[kind] = names_of(model, obj, len(bodies))
            held = [bool(n) and ((obj, n) in referred or self._pinned(n)) for n in names[kind]]
            places[kind] = _places(bodies, held)
            pins.append(
                tuple(
                    (places[kind][i], names[kind][i]) for i, is_held in enumerate(held) if is_held
                )
            )
            used = _mesh_ids(model, kind).tolist()
            meshes[kind] = [digests[mesh] if mesh >= 0 else "" for mesh in used]
            for mesh in used:
                if mesh >= 0 and digests[mesh] not in self.sources:
                    if source := mesh_source(spec, model, mesh):
                        self.sources[digests[mesh]] = source
                    else:
                        fixed = True

        topology: Hashable = (structure, *pins, (model.body_geomnum > 0).tobytes())
        if fixed:
            slots = ["geom_bodyid", "geom_type", "geom_dataid", "geom_plugin", "site_bodyid"]
            slots += ["geom_contype", "geom_conaffinity"]
            topology = (topology, *digests, *(getattr(model, field).tobytes() for field in slots))
        values = {
            field: self._values.setdefault(raw, raw)
            for field in VALUES
            if (raw := getattr(model, field).tobytes())
        }
        variant = Variant(name, topology, names, places, meshes, values, fixed)
        return variant, layout_of(model), spec, model


def compile_for(name: str, spec: mujoco.MjSpec, where: str = "") -> mujoco.MjModel:
    """Compile `spec`, and blame a failure on the variant `name`."""
    try:
        return spec.compile()
    except ValueError as error:
        reason = " ".join(str(error).removeprefix("Error:").split())
        raise VariantError(f"variant {name!r} does not compile{where}: {reason}") from error


def _mesh_ids(model: mujoco.MjModel, kind: str) -> Array:
    """The mesh of each geom or site, or -1. A primitive that was fitted to a mesh has none."""
    types = getattr(model, f"{kind}_type")
    has_mesh = (types == mujoco.mjtGeom.mjGEOM_MESH) | (types == mujoco.mjtGeom.mjGEOM_SDF)
    return np.where(has_mesh, getattr(model, f"{kind}_dataid"), -1)


def _places(bodies: list[int], pinned: list[bool]) -> list[Place]:
    places: list[Place] = []
    for body, is_pinned in zip(bodies, pinned, strict=True):
        same_body = bool(places) and places[-1][0] == body
        _, run, position = places[-1] if same_body else (body, 0, -1)
        after_pinned = run % 2
        if is_pinned:
            places.append((body, run + 1 + after_pinned, 0))
        elif after_pinned:
            places.append((body, run + 1, 0))
        else:
            places.append((body, run, position + 1))
    return places
