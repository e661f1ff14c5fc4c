"""Pooled variants as plain data, for any executor to run, and the public view of their scene.

Guarantees:

- Writing a variant's `rows` over its pool's `model` gives that variant's own compiled scene, but
  for unused slots that touch nothing. No `mj_setConst` is needed.
- Joint, dof, qpos, actuator and sensor indices are the same in every pool. Bodies, geoms and sites
  are not: address them by public column, which hides the slots.
- Nothing here changes after pooling, and no executor may write to it.
"""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import mujoco.batch
import numpy as np
from numpy.typing import NDArray

from mjbatch.variants.fields import COLUMN_KIND, EXTENT, Array, model_field, names_of


@dataclass(frozen=True, eq=False)
class Column:
    """A body, geom or site of the scene as users see it.

    Attributes:
        name: its full name if every variant has it, else the varied entity's prefix alone.
        body: the column of the body that owns it (for a body, of its parent), in the first variant
            that has it.
        present: which variants have it, shape (K,).
    """

    name: str
    body: int
    present: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Pool:
    """The k variants that share one compiled scene.

    Attributes:
        model: the scene, holding the values of the first of them.
        variants: their indices in `VariantPools.names`, ascending, shape (k,).
        rows: each model field in which they differ, shape (k, ...). "bvh_aabb" holds only the
            bodies' volumes, which come first in the model's array.
        ids: for "body", "geom" and "site", the id in `model` of each public column, shape
            (k, columns); -1 where the variant lacks it.
    """

    model: mujoco.MjModel
    variants: NDArray[np.intp]
    rows: dict[str, Array]
    ids: dict[str, NDArray[np.intp]]


@dataclass(frozen=True, eq=False)
class VariantPools:
    """K variants of a scene.

    Attributes:
        joint_bodies: the body column of each joint, in the first variant.
        partial_names: by (kind, full name), the variants that have a name which others lack.
    """

    names: tuple[str, ...]
    pools: tuple[Pool, ...]
    bodies: tuple[Column, ...]
    geoms: tuple[Column, ...]
    sites: tuple[Column, ...]
    joint_bodies: tuple[int, ...]
    partial_names: dict[tuple[str, str], list[int]]

    @classmethod
    def single(cls, model: mujoco.MjModel) -> "VariantPools":
        """A scene with nothing varied: one variant, "default", with the model's ids as columns."""
        columns, ids = {}, {}
        for kind in COLUMN_KIND.values():
            names, owners = scene_elements(model, kind)
            columns[kind] = tuple(
                Column(name, owner, np.ones(1, dtype=bool))
                for name, owner in zip(names, owners, strict=True)
            )
            ids[kind] = np.arange(len(names))[None]
        return cls(
            names=("default",),
            pools=(Pool(model, np.arange(1), {}, ids),),
            bodies=columns["body"],
            geoms=columns["geom"],
            sites=columns["site"],
            joint_bodies=tuple(model.jnt_bodyid.tolist()),
            partial_names={},
        )

    def default(self, field: str) -> Array:
        """A new array of a model field's nominal values, (K, ...), zero in absent columns."""
        require_field(field, mujoco.batch.MODEL_FIELDS)
        kind, parts = column_kind(field), []
        for pool in self.pools:
            values = pool.rows.get(field)
            if values is None:
                shared = np.asarray(model_field(pool.model, field))
                values = np.broadcast_to(shared, (len(pool.variants), *shared.shape))
            if kind:
                values = take_columns(values, np.arange(len(values)), pool.ids[kind])
            parts.append(values)
        require_one_shape(field, parts)
        order = np.argsort(np.concatenate([pool.variants for pool in self.pools]))
        return np.concatenate(parts)[order]

    def missing(self, kind: str, name: str) -> tuple[str, ...]:
        """The variants that lack the "body", "geom" or "site" of this full name, if any has it."""
        if kind not in COLUMN_KIND.values():
            raise ValueError(f"unknown kind {kind!r}; choose from body, geom, site")
        owners = set(self.partial_names.get((kind, name), range(len(self.names))))
        return tuple(each for index, each in enumerate(self.names) if index not in owners)


def scene_elements(model: mujoco.MjModel, kind: str) -> tuple[tuple[str, ...], list[int]]:
    """The name and the owning body of each body, geom or site."""
    owners = getattr(model, "body_parentid" if kind == "body" else f"{kind}_bodyid").tolist()
    return names_of(model, mujoco.mju_str2Type(kind), len(owners)), owners


def column_kind(field: str) -> str | None:
    """Whether a model or data field has an entry per "body", "geom" or "site"."""
    return COLUMN_KIND.get(EXTENT.get(field, ""))


def take_columns(values: Array, rows: Array, ids: Array) -> Array:
    """`values[rows[i], ids[i, j]]` at [i, j], and zero where the id is -1."""
    if not values.shape[1]:
        return np.zeros((*ids.shape, *values.shape[2:]), values.dtype)
    taken: Array = values[rows[:, None], ids]
    taken[ids < 0] = 0
    return taken


def require_field(field: str, choices: frozenset[str]) -> None:
    if field not in choices:
        closest = ", ".join(difflib.get_close_matches(field, choices, cutoff=0.0))
        raise ValueError(f"unknown field {field!r}; closest: {closest}")


def require_one_shape(field: str, parts: Sequence[Array]) -> None:
    if len(shapes := {part.shape[1:] for part in parts}) > 1:
        raise ValueError(
            f"{field} has the shapes {sorted(shapes)} in different pools, so it has no public "
            "columns; take it from each pool's model"
        )
