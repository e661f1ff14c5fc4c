"""Compares compiled variants: the layout that all must share, the topology that a pool must.

Neither depends on how many geoms and sites a variant has, nor on what it calls its root body and
its free joints.
"""

import hashlib
from itertools import zip_longest

import mujoco
import numpy as np

from mjbatch.variants.fields import STRUCTURE, Array, names_of

Layout = dict[str, tuple[str, ...]]
"""The joints, actuators, sensors and sizes of a model, each in words."""

_OBJ = mujoco.mjtObj
_GEOM, _SITE = int(_OBJ.mjOBJ_GEOM), int(_OBJ.mjOBJ_SITE)
_TRN = mujoco.mjtTrn
_TARGET_OF_TRANSMISSION = {
    int(_TRN.mjTRN_JOINT): int(_OBJ.mjOBJ_JOINT),
    int(_TRN.mjTRN_JOINTINPARENT): int(_OBJ.mjOBJ_JOINT),
    int(_TRN.mjTRN_TENDON): int(_OBJ.mjOBJ_TENDON),
    int(_TRN.mjTRN_BODY): int(_OBJ.mjOBJ_BODY),
    int(_TRN.mjTRN_SITE): _SITE,
    int(_TRN.mjTRN_SLIDERCRANK): _SITE,
}
_TARGET_OF_WRAP = {
    int(mujoco.mjtWrap.mjWRAP_SITE): _SITE,
    int(mujoco.mjtWrap.mjWRAP_SPHERE): _GEOM,
    int(mujoco.mjtWrap.mjWRAP_CYLINDER): _GEOM,
}
_USER_SIZES = [size for size in mujoco.MjModel._size_fields if size.startswith("nuser_")]


class VariantError(ValueError):
    """A variant cannot join its catalog. The message names the variant and says why."""


def layout_of(model: mujoco.MjModel, root: int = 1) -> Layout:
    """What a policy and its task see of `model`, whose body `root` may have any name."""

    def called(kind: int, index: int) -> str:
        if kind == _OBJ.mjOBJ_JOINT and model.jnt_type[index] == mujoco.mjtJoint.mjJNT_FREE:
            return "a free joint"
        if kind in (int(_OBJ.mjOBJ_BODY), int(_OBJ.mjOBJ_XBODY)) and index == root:
            return "the root body"
        return repr(mujoco.mj_id2name(model, kind, index) or "")

    def on(kinds: list[int], ids: list[int]) -> str:
        targets = [called(kind, i) for kind, i in zip(kinds, ids, strict=True) if i >= 0]
        return f" on {' and '.join(targets)}" if targets else ""

    def joint(i: int) -> str:
        kind = _word(mujoco.mjtJoint(model.jnt_type[i]))
        return "a free joint" if kind == "free" else f"{kind} {called(int(_OBJ.mjOBJ_JOINT), i)}"

    def actuator(i: int) -> str:
        target = on(_actuator_targets(model)[i].tolist(), model.actuator_trnid[i].tolist())
        sizes = model.actuator_ctrlnum[i], model.actuator_actnum[i]
        state = "" if sizes == (1, 0) else " with {} controls and {} activations".format(*sizes)
        return f"{called(int(_OBJ.mjOBJ_ACTUATOR), i)}{target}{state}"

    def sensor(i: int) -> str:
        kinds = [int(model.sensor_objtype[i]), int(model.sensor_reftype[i])]
        target = on(kinds, [int(model.sensor_objid[i]), int(model.sensor_refid[i])])
        kind = _word(mujoco.mjtSensor(model.sensor_type[i]))
        return f"{kind}[{model.sensor_dim[i]}] {called(int(_OBJ.mjOBJ_SENSOR), i)}{target}"

    return {
        "joint": tuple(map(joint, range(model.njnt))),
        "actuator": tuple(map(actuator, range(model.nactuator))),
        "sensor": tuple(map(sensor, range(model.nsensor))),
        "mocap body": ("present",) * model.nmocap,
    }


def require_same_layout(name: str, layout: Layout, first_name: str, first: Layout) -> None:
    """Raise a `VariantError` that gives the first difference, if there is one."""
    for kind, expected in first.items():
        pairs = zip_longest(layout[kind], expected, fillvalue="missing")
        for index, (found, wanted) in enumerate(pairs):
            if found != wanted:
                raise VariantError(
                    f"variant {name!r} has another layout than {first_name!r}: its {kind} {index} "
                    f"is {found}, against {wanted}. Variants must list the same joints, "
                    "actuators and sensors in the same order"
                )


def topology_of(model: mujoco.MjModel) -> tuple[bytes, set[tuple[int, str]]]:
    """A digest of the structure, and the (`mjtObj`, name) of each geom and site it refers to."""
    digest = hashlib.blake2b(digest_size=16)
    referred: set[tuple[int, str]] = set()
    references = _references(model)
    for field, (kinds, ids) in references.items():
        targets: list[int | str] = ids.ravel().tolist()
        for at in np.flatnonzero(((kinds == _GEOM) | (kinds == _SITE)) & (ids >= 0)):
            kind = int(kinds.flat[at])
            targets[at] = name = mujoco.mj_id2name(model, kind, targets[at])
            referred.add((kind, name))
        digest.update(repr((field, targets)).encode())
    for field in STRUCTURE:
        if field not in references:
            digest.update(bytes(getattr(model, field)) + b"|")
    rest = (
        [getattr(model, size) for size in _USER_SIZES],
        (model.flg_gravcomp, model.flg_surfacevel, model.flg_adhesion),
        names_of(model, _OBJ.mjOBJ_TENDON, model.ntendon),
        names_of(model, _OBJ.mjOBJ_CAMERA, model.ncam),
        names_of(model, _OBJ.mjOBJ_KEY, model.nkey),
        names_of(model, _OBJ.mjOBJ_NUMERIC, model.nnumeric),
    )
    digest.update(repr(rest).encode())
    return digest.digest(), referred


def wraps_geom(model: mujoco.MjModel) -> Array:
    """Which tendon wraps go round a geom. Their `wrap_prm` is a site id, not a value."""
    return np.asarray(_kinds(model.wrap_type, _TARGET_OF_WRAP) == _GEOM)


def _references(model: mujoco.MjModel) -> dict[str, tuple[Array, Array]]:
    """Each field that may hold geom or site ids, as (the `mjtObj` of each entry, the entries)."""
    geoms = np.full(model.npair, _GEOM)
    side_sites = np.where(wraps_geom(model), model.wrap_prm, -1).astype(int)
    return {
        "pair_geom1": (geoms, model.pair_geom1),
        "pair_geom2": (geoms, model.pair_geom2),
        "eq_obj1id": (model.eq_objtype, model.eq_obj1id),
        "eq_obj2id": (model.eq_objtype, model.eq_obj2id),
        "sensor_objid": (model.sensor_objtype, model.sensor_objid),
        "sensor_refid": (model.sensor_reftype, model.sensor_refid),
        "tuple_objid": (model.tuple_objtype, model.tuple_objid),
        "actuator_trnid": (_actuator_targets(model), model.actuator_trnid),
        "wrap_objid": (_kinds(model.wrap_type, _TARGET_OF_WRAP), model.wrap_objid),
        "wrap_prm": (np.full(model.nwrap, _SITE), side_sites),
    }


def _actuator_targets(model: mujoco.MjModel) -> Array:
    """The `mjtObj` of each entry of `actuator_trnid`."""
    kinds = _kinds(model.actuator_trntype, _TARGET_OF_TRANSMISSION)
    # An orientation actuator drives a ball joint, or a site against a reference site.
    other = np.where(model.actuator_trnid[:, 1] >= 0, _SITE, int(_OBJ.mjOBJ_JOINT))
    return np.repeat(np.where(kinds > 0, kinds, other)[:, None], 2, axis=1)


def _kinds(types: Array, target_of_type: dict[int, int]) -> Array:
    return np.array([target_of_type.get(each, 0) for each in types.tolist()], dtype=int)


def _word(member: mujoco.mjtJoint | mujoco.mjtSensor) -> str:
    return str(member.name).partition("_")[2].lower()
