"""Sorts the envs into groups, each of which fits one MuJoCo Warp model. All of it is on the host.

Warp varies numbers and meshes between the worlds of a model, but not a geom's type, contact bits,
`condim` or priority. Variants that differ in those go to different groups, so nothing is
approximated. A variant with fewer meshes than another shares its group: Warp skips a mesh geom in
the worlds where its mesh id is -1.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import mujoco
import mujoco_warp as mjw
import numpy as np
from numpy.typing import NDArray

import mjbatch
from unisim._scene.compiled import CompiledScene
from unisim.errors import PlanError

MAX_GROUPS = 32
"""Groups are stepped one after another, and each compiles kernels and holds its pool's meshes."""

_SHAPES = {field.name: getattr(field.type, "shape", ()) for field in fields(mjw.Model)}
_PER_WORLD = {name for name, shape in _SHAPES.items() if shape[:1] == ("*",)}
_UNUSED = ("key_", "bvh_", "body_contype", "body_conaffinity")  # Warp steps without them
_SHARED = {name for name in _SHAPES.keys() - _PER_WORLD if not name.startswith(_UNUSED)}
_SWITCHES = (
    *("tendon_stiffness", "tendon_stiffnesspoly", "tendon_damping", "tendon_dampingpoly"),
    *("tendon_frictionloss", "actuator_damping", "actuator_dampingpoly", "geom_fluid"),
)
"""Each world has its own, but Warp chooses code and room for all by where the host's are zero."""


@dataclass(frozen=True)
class Group:
    """Attributes:
    envs: the env that each world is, ascending.
    model: what the worlds share.
    rows: the fields of Warp's model in which they differ, with a row for each world.
    ids: for "body", "geom" and "site", the id of each public column in each world, or -1.
    """

    envs: NDArray[np.intp]
    model: mujoco.MjModel
    rows: dict[str, NDArray[Any]]
    ids: dict[str, NDArray[np.intp]]


def make_groups(scene: CompiledScene) -> list[Group]:
    parts = [
        (pool, members)
        for pool in scene.pools.pools
        for members in _alike(pool, np.flatnonzero(np.isin(pool.variants, scene.assignment)))
    ]
    if len(parts) > MAX_GROUPS:
        names = [scene.pools.names[pool.variants[members[0]]] for pool, members in parts[:3]]
        raise PlanError(
            f"the variants are of {len(parts)} kinds, such as {', '.join(map(repr, names))}, and "
            f"the mjwarp backend takes {MAX_GROUPS}: it needs a model for each order of geom "
            "types, contact bits, condim and priority, and for each tree of bodies. Give the "
            "shapes as meshes, or choose the mujoco backend"
        )
    return [_group(pool, members, scene.assignment) for pool, members in parts]


def _alike(pool: mjbatch.Pool, members: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
    """Split `members`, which are rows of the pool, by the fields that a Warp model shares."""
    if not len(members):
        return
    shared = {name: rows[members] for name, rows in pool.rows.items() if name in _SHARED}
    shared |= {name: pool.rows[name][members] != 0 for name in _SWITCHES if name in pool.rows}
    present = _present(pool, members)
    types = pool.rows["geom_type"][members] if "geom_type" in shared else pool.model.geom_type
    is_mesh = present & (types == int(mujoco.mjtGeom.mjGEOM_MESH))
    # A slot that a member leaves empty passes for the mesh that another has there.
    member, slot = np.nonzero(~present & is_mesh.any(axis=0))
    for name, rows in shared.items():
        if name.startswith("geom_"):
            rows[member, slot] = rows[is_mesh.argmax(axis=0)[slot], slot]
    kinds: dict[bytes, list[int]] = {}
    for index in range(len(members)):
        kind = b"".join(rows[index].tobytes() for rows in shared.values())
        kinds.setdefault(kind, []).append(members[index])
    yield from map(np.array, kinds.values())


def _present(pool: mjbatch.Pool, members: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which geom slots each member uses, shape (members, ngeom)."""
    present = np.zeros((len(members), pool.model.ngeom + 1), bool)  # the last takes the ids of -1
    np.put_along_axis(present, pool.ids["geom"][members], True, axis=1)
    return present[:, :-1]


def _group(pool: mjbatch.Pool, members: NDArray[np.intp], assignment: NDArray[np.int32]) -> Group:
    envs = np.flatnonzero(np.isin(assignment, pool.variants[members]))
    member_of_world = np.searchsorted(pool.variants, assignment[envs])
    user_of_slot = members[_present(pool, members).argmax(axis=0)]
    model, per_world = copy.copy(pool.model), {}
    for name, rows in pool.rows.items():
        if name.startswith("geom_"):
            getattr(model, name)[:] = rows[user_of_slot, np.arange(model.ngeom)]
        else:
            getattr(model, name)[: rows.shape[1]] = rows[members[0]]
        if name in _PER_WORLD and (rows[members] != rows[members[0]]).any():
            per_world[name] = rows[member_of_world]
    ids = {kind: table[member_of_world] for kind, table in pool.ids.items()}
    return Group(envs, model, per_world, ids)
