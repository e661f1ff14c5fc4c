"""Sorts every `MjModel` array into values, structure, derived constants and appearance.

The tables come from MuJoCo's own description of its structs. A field that no rule knows counts as
structure, so variants that differ in it go to different pools and neither loses its value.
"""

from typing import Any

import mujoco
import mujoco.batch
from mujoco.introspect import structs
from numpy.typing import NDArray

Array = NDArray[Any]

EXTENT: dict[str, str] = {
    field.name: str(field.array_extent[0])
    for struct in ("mjModel", "mjData")
    for field in structs.STRUCTS[struct].fields
    if getattr(field, "array_extent", None)
} | {"xvel": "nbody"}
"""The size, such as "ngeom", along the first axis of each model and data array."""

DATA_FIELDS: frozenset[str] = mujoco.batch.DATA_FIELDS | {"xvel"}
"""What can be bound. `xvel` is ours: see `Batch.bind`."""

COLUMN_KIND = {"nbody": "body", "ngeom": "geom", "nsite": "site"}
"""The extents that may differ between variants, and which users see as public columns."""

DERIVED: tuple[str, ...] = mujoco.MjModel._setconst_outputs
"""What `mj_setConst` writes."""

_EMPTY = mujoco.MjModel.from_xml_string("<mujoco/>")
_ARRAYS = [
    field.name
    for field in structs.STRUCTS["mjModel"].fields
    if field.name in EXTENT and hasattr(_EMPTY, field.name)
]
_ROW_EXTENTS = {
    *COLUMN_KIND,
    *("nq", "nv", "njnt", "ncam", "nlight", "npair", "neq", "ntendon", "nwrap"),
    *("nactuator", "nu", "nout", "nsensor", "nkey", "nnumericdata"),
}
_INTEGER_VALUES = {
    *("geom_type", "geom_contype", "geom_conaffinity", "geom_condim", "geom_priority"),
    *("site_type", "pair_dim"),
}


def _is_ignored(field: str) -> bool:
    """Names, appearance, and what follows from the meshes and from the number of geoms."""
    if field.startswith(("name", "paths", "mat_", "tex_", "skin_", "mesh_", "bvh_", "oct_")):
        return True
    if field.startswith(("body_geom", "body_bvh")) or field.endswith(("matid", "texid", "pathadr")):
        return True
    # mj_setConst leaves the radius of a mesh geom alone, so that one must be carried.
    stated = field in mujoco.MjModel._setconst_inputs or field == "geom_rbound"
    return field in DERIVED and not stated


def _is_value(field: str) -> bool:
    if EXTENT[field] not in _ROW_EXTENTS or field in ("body_simple", "key_plastic"):
        return False
    is_integer = getattr(_EMPTY, field).dtype.kind == "i"
    return not is_integer or field in _INTEGER_VALUES or field.endswith("_group")


VALUES = tuple(field for field in _ARRAYS if not _is_ignored(field) and _is_value(field))
"""What may differ inside a pool."""

STRUCTURE = tuple(
    field
    for field in _ARRAYS
    if not _is_ignored(field) and not _is_value(field) and EXTENT[field] not in ("ngeom", "nsite")
)
"""What the variants of a pool share. Geoms and sites are placed in slots instead."""


def model_field(model: mujoco.MjModel, field: str) -> Any:
    """An `MjModel` array, or the option `opt.<name>`."""
    owner = model.opt if field.startswith("opt.") else model
    return getattr(owner, field.removeprefix("opt."))


def names_of(model: mujoco.MjModel, kind: int, count: int) -> tuple[str, ...]:
    """The names of all `count` objects of an `mjtObj` kind, "" for the unnamed."""
    return tuple(mujoco.mj_id2name(model, kind, index) or "" for index in range(count))
