"""Lays the bodies, geoms and sites of all variants out in public columns.

A name that every variant has is one column. The rest of the varied entity is matched by position:
a body that has joints by its first joint, anything else by its body and its rank among the
anonymous there. If all variants are laid out alike, the columns are the model's own ids.
"""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from mjbatch.variants.fields import Array
from mjbatch.variants.pools import Column, scene_elements
from mjbatch.variants.rows import slots_of
from mjbatch.variants.template import Scene
from mjbatch.variants.variant import Variant


@dataclass(frozen=True)
class Members:
    """The variants of one pool, their indices in the catalog, and their scene."""

    variants: list[Variant]
    indices: list[int]
    scene: Scene


def partial_names(variants: list[Variant], prefix: str) -> dict[tuple[str, str], list[int]]:
    """By (kind, full name), the variants that have a name which others lack."""
    owners: dict[tuple[str, str], list[int]] = {}
    for index, variant in enumerate(variants):
        for kind, names in variant.names.items():
            for name in filter(None, names):
                owners.setdefault((kind, prefix + name), []).append(index)
    return {key: found for key, found in owners.items() if len(found) < len(variants)}


def lay_out(
    kind: str,
    pools: list[Members],
    partial: dict[tuple[str, str], list[int]],
    prefix: str,
    body_ids: Array | None = None,
) -> tuple[tuple[Column, ...], Array]:
    """The columns of one kind, and each variant's model id in each: (K, columns), -1 if absent.

    Geoms and sites need `body_ids`, the second result for bodies.
    """
    found: dict[Hashable, int] = {}
    described: list[tuple[str, int, int]] = []  # name, owner's column, model id when first seen
    placed: dict[int, dict[int, int]] = {}  # variant: model id: column
    for pool in pools:
        model, entity = pool.scene.model, pool.scene.ids[f"n{kind}"].tolist()
        names, owners = scene_elements(model, kind)
        outside = {i: n for n, i in enumerate(sorted(set(range(len(names))) - set(entity)))}
        first_joints = model.body_jntadr.tolist()
        slots = [] if kind == "body" else slots_of(pool.variants, pool.scene, kind)
        for row, (index, variant) in enumerate(zip(pool.indices, pool.variants, strict=True)):
            if kind == "body":
                own = dict(zip(entity, variant.names[kind][1:], strict=True))
            else:
                own = {entity[s]: n for s, n in zip(slots[row], variant.names[kind], strict=True)}
            column_of = placed[index] = {}
            column_of_body = column_of
            if body_ids is not None:
                column_of_body = {b: c for c, b in enumerate(body_ids[index].tolist())}
            anonymous: Counter[int] = Counter()
            for i in sorted([*outside, *own]):
                owner, name = column_of_body.get(owners[i], 0), prefix
                key: Hashable
                if i in outside:
                    key, name = outside[i], names[i]
                elif own[i] and (kind, prefix + own[i]) not in partial:
                    key = name = prefix + own[i]
                elif kind == "body" and first_joints[i] >= 0:
                    key = ("joint", first_joints[i])
                else:
                    key = (owner, anonymous[owner])
                    anonymous[owner] += 1
                column_of[i] = found.setdefault(key, len(found))
                if len(found) > len(described):
                    described.append((name, owner, i))

    ids = np.full((len(placed), len(found)), -1)
    for index, column_of in placed.items():
        ids[index, list(column_of.values())] = list(column_of)
    order = list(range(len(found)))
    if kind != "body":  # Bodies stay as found, which puts parents first.
        order.sort(key=lambda column: described[column][1:])
    columns = tuple(Column(*described[c][:2], ids[:, c] >= 0) for c in order)
    return columns, ids[:, order]
