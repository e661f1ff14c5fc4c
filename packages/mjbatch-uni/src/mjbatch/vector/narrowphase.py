"""Lends the core MuJoCo's own geometry: its colliders, distances and rays, and a model's meshes."""

import ctypes
import itertools

import mujoco
import numpy as np
from mujoco.introspect import ast_nodes, structs
from numpy.typing import NDArray

from mjbatch.variants.fields import Array

_STAGE = """<mujoco><size memory="{memory}"/>
    <worldbody><geom size="1"/><geom size="1"/></worldbody></mujoco>"""
_FUNCTIONS = ("mjCOLLISIONFUNC", "mj_geomDistance", "mj_rayMesh", "mj_rayHfield")
_MESH_ARRAYS = (  # `Meshes`
    *("vert", "vertadr", "vertnum", "graph", "graphadr", "polyadr", "polynum", "polyvert"),
    *("polyvertadr", "polyvertnum", "polymap", "polymapadr", "polymapnum", "polynormal"),
)
_POINT_SIZE = 10  # The numbers in an mjPreContact.
_POINTERS = [  # Those of an mjModel, which follow each other at its end, but for one number.
    field.name
    for field in structs.STRUCTS["mjModel"].fields
    if isinstance(field.type, ast_nodes.PointerType)
]


def mesh_addresses(model: mujoco.MjModel) -> NDArray[np.uintp]:
    """The `Meshes` of `core/collision/hull.h`."""
    return np.array([getattr(model, f"mesh_{name}").ctypes.data for name in _MESH_ARRAYS], np.uintp)


class Narrowphase:
    """What one thread of the core needs to call MuJoCo. Keep it as long as the core.

    The thread gets two geoms of its own to write any two shapes into. A vendor's meshes can take
    hundreds of megabytes, so its mjModel is only a header, which shares all else with `model`.

    `addresses` is the `Narrowphase` of `core/collision/parts.h`.
    """

    def __init__(self, model: mujoco.MjModel, obstacle_poses: Array) -> None:
        # The colliders keep their polytope, and the polygons that they clip, on the data's stack.
        memory = 2**20 + 2**11 * (model.opt.ccd_iterations + model.npolygonmax + model.nmeshdegmax)
        stage = mujoco.MjModel.from_xml_string(_STAGE.format(memory=memory))
        data = mujoco.MjData(stage)
        header = _with_geoms_of(stage, model)
        points = np.zeros((mujoco.mjMAXCONPAIR, _POINT_SIZE))
        self._lent = (model, stage, data, header, points, obstacle_poses)
        # The bindings link against MuJoCo, so its symbols are found through them.
        library = ctypes.CDLL(mujoco._functions.__file__)
        arrays = (
            *(stage.geom_type, stage.geom_dataid, stage.geom_size, stage.geom_rbound),
            *(data.geom_xpos, data.geom_xquat, data.geom_xmat, points, obstacle_poses),
        )
        self.addresses = np.array(
            [
                *(ctypes.addressof(ctypes.c_void_p.in_dll(library, name)) for name in _FUNCTIONS),
                *(header.ctypes.data, data._address),
                *(array.ctypes.data for array in arrays),
                int(mujoco.mjtGeom.mjNGEOMTYPES),
            ],
            np.uintp,
        )


def _with_geoms_of(stage: mujoco.MjModel, model: mujoco.MjModel) -> NDArray[np.uintp]:
    """The words of `model`'s struct, with the `geom_*` pointers of `stage`'s."""
    own = ctypes.cast(stage._address, ctypes.POINTER(ctypes.c_size_t))
    anchor = stage.geom_contype.ctypes.data  # No empty array before it shares its address.
    start = next(i for i in itertools.count() if own[i] == anchor) - _POINTERS.index("geom_contype")
    size = np.dtype(np.uintp).itemsize * (start + len(_POINTERS)) + np.dtype(np.uint64).itemsize
    shown, model.vis.global_.bvactive = (
        model.vis.global_.bvactive,
        0,
    )  # A ray would write to the data.
    header = np.frombuffer(ctypes.string_at(model._address, size), np.uintp).copy()
    model.vis.global_.bvactive = shown
    for index, name in enumerate(_POINTERS, start):
        if name.startswith("geom_"):
            header[index] = own[index]
    return header
