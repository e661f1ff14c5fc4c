"""Pools the variants of one entity into as few compiled scenes as their topologies allow.

Guarantees:

- What a variant states is kept as a row, or sends it to another pool, or is refused. Only
  appearance (materials, textures, skins) and global options are left to the template and the scene.
- Each variant is compiled once, alone. One spec per topology and one model per pool outlive that.
- Each variant keeps the order of its geoms, hence of its contacts.
- Time and memory grow in proportion to the number of variants.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace

import mujoco
import numpy as np

from mjbatch.variants.columns import Members, lay_out, partial_names
from mjbatch.variants.layout import Layout, VariantError, layout_of, require_same_layout
from mjbatch.variants.pools import Pool, VariantPools
from mjbatch.variants.rows import make_rows
from mjbatch.variants.template import Template, meshes_of
from mjbatch.variants.variant import Variant, VariantReader

MAX_POOL_MESHES = 2048
"""`mj_setConst` visits every mesh of a model, so one unbounded pool would take quadratic time."""


def pool_variants(
    variants: Iterable[tuple[str, mujoco.MjSpec]],
    build_scene: Callable[[mujoco.MjSpec], mujoco.MjSpec],
    *,
    prefix: str,
    pinned: Callable[[str], bool] = lambda name: False,
) -> VariantPools:
    """Pool `variants`, or raise a `VariantError` that names the one at fault.

    Args:
        variants: (name, spec) pairs, read once and left unchanged. A spec is the entity alone, in
            its final pose, with nothing but bodies and frames in its worldbody.
        build_scene: called once per pool. Attaches the given template to the world of a fresh
            scene, at an identity frame and with `prefix`, and returns the scene uncompiled. The
            template's values are placeholders: it must neither change nor depend on them.
        prefix: what `build_scene` puts before the entity's names.
        pinned: whether the scene may refer to the geom or site of this name, given without prefix.
    """
    reader = VariantReader(pinned)
    catalog, templates = _read(variants, reader)
    root = _root_name(catalog)
    catalog = [
        replace(each, names=each.names | {"body": ("world", root, *each.names["body"][2:])})
        for each in catalog
    ]
    partial = partial_names(catalog, prefix)

    pools, rows = [], []
    for indices in _partition(catalog):
        members = [catalog[index] for index in indices]
        template = templates[members[0].topology]
        scene = template.compile_scene(members, reader.sources, build_scene, prefix, root)
        pools.append(Members(members, indices, scene))
        _check_scene(pools[-1], pools[0], prefix)
        rows.append(make_rows(members, template, scene))

    bodies, body_ids = lay_out("body", pools, partial, prefix)
    geoms, geom_ids = lay_out("geom", pools, partial, prefix, body_ids)
    sites, site_ids = lay_out("site", pools, partial, prefix, body_ids)
    ids = {"body": body_ids, "geom": geom_ids, "site": site_ids}
    return VariantPools(
        names=tuple(variant.name for variant in catalog),
        pools=tuple(
            Pool(
                model=pool.scene.model,
                variants=np.array(pool.indices),
                rows=pool_rows,
                ids={kind: table[pool.indices] for kind, table in ids.items()},
            )
            for pool, pool_rows in zip(pools, rows, strict=True)
        ),
        bodies=bodies,
        geoms=geoms,
        sites=sites,
        joint_bodies=tuple(map(body_ids[0].tolist().index, pools[0].scene.model.jnt_bodyid)),
        partial_names=partial,
    )


def _read(
    variants: Iterable[tuple[str, mujoco.MjSpec]], reader: VariantReader
) -> tuple[list[Variant], dict[Hashable, Template]]:
    catalog: dict[str, Variant] = {}
    templates: dict[Hashable, Template] = {}
    first: tuple[str, Layout] | None = None
    for name, given in variants:
        if name in catalog:
            raise VariantError(f"two variants are named {name!r}; give each its own name")
        variant, layout, spec, model = reader.read(name, given)
        first = first or (name, layout)
        require_same_layout(name, layout, *first)
        catalog[name] = variant
        if variant.topology not in templates:
            templates[variant.topology] = Template(variant, spec, model)
    if not catalog:
        raise VariantError("there are no variants to pool; give at least one")
    return list(catalog.values()), templates


def _root_name(catalog: list[Variant]) -> str:
    names = {variant.names["body"][1] for variant in catalog}
    root = (names.pop() if len(names) == 1 else "") or "root"
    for variant in catalog:
        if root in variant.names["body"][2:]:
            raise VariantError(
                f"variant {variant.name!r} has an inner body named {root!r}, which is the public "
                "name of root bodies whose own names differ; rename it, or name all roots alike"
            )
    return root


def _partition(catalog: list[Variant]) -> Iterator[list[int]]:
    """The indices of each pool's variants. The first pool starts with the first variant."""
    groups: dict[Hashable, list[int]] = {}
    for index, variant in enumerate(catalog):
        groups.setdefault(variant.topology, []).append(index)
    for group in groups.values():
        pool: list[int] = []
        meshes: set[str] = set()
        for index in group:
            new = meshes_of(catalog[index]) - meshes
            if pool and new and len(meshes) + len(new) > MAX_POOL_MESHES:
                yield pool
                pool, meshes = [], set()
            pool.append(index)
            meshes |= meshes_of(catalog[index])
        yield pool


def _check_scene(pool: Members, first: Members, prefix: str) -> None:
    """Refuse a scene whose sensors would measure different things in different variants."""
    model, ids = pool.scene.model, pool.scene.ids
    require_same_layout(
        pool.variants[0].name,
        layout_of(model, ids["nbody"][0]),
        first.variants[0].name,
        layout_of(first.scene.model, first.scene.ids["nbody"][0]),
    )
    kinds = np.concatenate([model.sensor_objtype, model.sensor_reftype])
    targets = np.concatenate([model.sensor_objid, model.sensor_refid])
    on_body = np.isin(kinds, [int(mujoco.mjtObj.mjOBJ_BODY), int(mujoco.mjtObj.mjOBJ_XBODY)])
    for body in np.flatnonzero(np.isin(ids["nbody"], targets[on_body])):
        name = model.body(ids["nbody"][body]).name.removeprefix(prefix)
        for variant in pool.variants:
            if variant.names["body"][body + 1] != name:
                raise VariantError(
                    f"a sensor of the scene refers to the body {name!r}, which variant "
                    f"{variant.name!r} calls {variant.names['body'][body + 1]!r}; name them alike"
                )
