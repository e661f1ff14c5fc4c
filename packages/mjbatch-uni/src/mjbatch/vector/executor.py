"""Holds the arrays of the vector executor, and hands them to the core.

Every field is a C-ordered array with a row per simulation, float32 where MuJoCo has float64 (but
for `time`). The core gathers the rows of each block of worlds into lanes at every call, so a write
needs no notice, and a call on a few scattered simulations costs only their blocks.
"""

import ctypes
import math
import os
import weakref
from collections.abc import Mapping
from typing import Any

import mujoco
import mujoco.batch
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mjbatch.executor import Ids, UnsupportedError
from mjbatch.variants.fields import DERIVED, Array, model_field
from mjbatch.variants.pools import require_field
from mjbatch.vector.casting import GEOM_FIELDS, Targets
from mjbatch.vector.library import Core, Role, load_core
from mjbatch.vector.models import Models
from mjbatch.vector.narrowphase import Narrowphase, mesh_addresses
from mjbatch.vector.obstacles import PLACING_FIELDS, obstacle_poses
from mjbatch.vector.support import is_inert, muted_fields
from mjbatch.vector.tables import Packed

_SCALARS = {np.dtype(np.float32): 0, np.dtype(np.int32): 1, np.dtype(bool): 2}  # `Scalar`
_APPLIED = ("qfrc_applied", "xfrc_applied")  # One shared row of zeros, until they are bound.
_STATE = ("qpos", "qvel", "act", "ctrl", "qacc_warmstart", "mocap_pos", "mocap_quat", "eq_active")
_FROM_KEYFRAME = {name: f"key_{name}" for name in ("time", "qpos", "qvel", "act", "ctrl")} | {
    "mocap_pos": "key_mpos",
    "mocap_quat": "key_mquat",
}
_PAINT = {"geom_rgba", "geom_matid", "mat_rgba"}  # Rays pass through what is transparent.
_TOLERANCE = 1e-8  # MuJoCo's default. A model may ask for less, but not for more.
_MOST_STEPS = 2**31 - 1


class VectorExecutor:
    def __init__(
        self,
        model: mujoco.MjModel,
        num_sims: int,
        num_threads: int,
        rows: Mapping[str, Array],
        packed: Packed,
    ) -> None:
        self._model, self._num_sims, self._core = model, num_sims, load_core()
        self._functions = self._core.functions
        self.faults = np.zeros(num_sims, np.uint8)
        self._engine = ctypes.c_void_p(self._functions.mjv_create())
        weakref.finalize(self, _destroy, self._core, self._engine, os.getpid())
        models = Models(model, rows)
        self._fixed, self._muted = packed.fixed_fields, muted_fields(models)
        self._obstacles = packed.tables.get("obstacles", np.zeros((0, 1), int))[:, 0]
        self._state: dict[str, Array] = {"time": np.zeros(num_sims)}
        self._start(packed, num_threads)

        self._blank = mujoco.MjData(model)  # For the shapes of the data fields.
        self.constants = [n for n, role in self._core.fields.items() if role is Role.CONSTANT]
        self._timestep: float = model.opt.timestep
        self._shared: dict[str, Array] = {}
        self.expanded: dict[str, Array] = {}
        self._outputs: dict[str, Array] = {}
        for name in self._core.fields:
            if name in mujoco.batch.MODEL_FIELDS:
                self._share(name, model_field(model, name))
        tolerance = min(model.opt.tolerance, _TOLERANCE)
        self._share("tolerance", tolerance * model.stat.meaninertia * model.nv)
        self._visible = visible = _visible_geoms(models)
        self._targets: Targets | None = None
        self._share("geom_visible", visible[0])
        if (visible != visible[0]).any():
            self._visible = self._give_rows("geom_visible", visible[0])
            self._visible[:] = visible
        for name in (*_APPLIED, "eq_active"):
            self._share(name, getattr(self._blank, name))
        for name in _STATE:
            self._state[name] = self._give_rows(name, getattr(self._blank, name))
        for name, values in rows.items():
            if name in self._shared or name not in DERIVED:
                self.expanded[name] = array = self._give_rows(name, model_field(model, name))
                array[:] = values
                array.flags.writeable = self.may_change(name)

    def _start(self, packed: Packed, num_threads: int) -> None:
        functions, engine = self._functions, self._engine
        for name, table in packed.tables.items():
            shape = (len(table), math.prod(table.shape[1:]))
            if not functions.mjv_set_table(engine, name.encode(), table.ctypes, *shape):
                raise RuntimeError("the vector core is of another version; reinstall mjbatch-uni")
        meshes = mesh_addresses(self._model)
        functions.mjv_set_hulls(engine, meshes.ctypes, packed.meshes.ctypes, len(packed.meshes))
        times = self._state["time"]
        functions.mjv_start(engine, num_threads, self.faults.ctypes, times.ctypes, self._num_sims)
        poses = obstacle_poses(self._model, self._obstacles)
        self._lent = [Narrowphase(self._model, poses) for _ in range(num_threads)]
        for thread, narrowphase in enumerate(self._lent):
            functions.mjv_lend(engine, thread, narrowphase.addresses.ctypes)

    @property
    def bound(self) -> dict[str, Array]:
        """The state, and the derived fields that it computes."""
        return self._state | self._outputs

    def bind(self, name: str) -> NDArray[Any]:
        if name in self._state:
            return self._state[name]
        if name not in self._outputs:
            like = np.asarray(getattr(self._blank, "cvel" if name == "xvel" else name))
            if name in _APPLIED or not like.size:
                return self._state.setdefault(name, self._give_rows(name, like))
            if name not in self._core.fields:
                known = (field for field, role in self._core.fields.items() if role is Role.OUTPUT)
                raise UnsupportedError(
                    f"the vector executor does not compute {name}, only {', '.join(known)}; "
                    "use the exact executor"
                )
            self._outputs[name] = self._give_rows(name, np.zeros_like(like))
            self._outputs[name].flags.writeable = False
        return self._outputs[name]

    def expand(self, name: str) -> NDArray[Any]:
        if name not in self.expanded:
            require_field(name, mujoco.batch.MODEL_FIELDS)
            if not self.may_change(name):
                raise UnsupportedError(
                    f"the vector executor has no {name} for each simulation; use the exact executor"
                )
            self.expanded[name] = self._give_rows(name, self._nominal(name))
        return self.expanded[name]

    def set_const(self, ids: Ids) -> None:
        sims = self._checked(ids)
        for name in self.constants:
            self.expand(name)
        self._functions.mjv_set_const(self._engine, *self._selection(sims))

    def step(self, ids: Ids, nstep: int, stage: int) -> None:
        if not 1 <= nstep <= _MOST_STEPS:
            raise ValueError(f"nstep must be from 1 to {_MOST_STEPS}, got {nstep}")
        sims = self._checked(ids)
        timesteps = self.expanded.get("opt.timestep")
        self._run(sims, nstep, stage, nstep * self._timestep if timesteps is None else 0.0)
        if timesteps is not None:
            where = slice(None) if sims is None else sims
            self._state["time"][where] += nstep * timesteps[where]

    def forward(self, ids: Ids, stage: int) -> None:
        self._run(self._checked(ids), 0, stage)

    def reset(self, ids: Ids, keyframe: ArrayLike, stage: int) -> None:
        sims, keys = self._checked(ids), np.asarray(keyframe)
        chosen = np.arange(self._num_sims) if sims is None else sims
        if keyed := not (isinstance(keyframe, int) and keyframe == -1):
            if keys.dtype.kind not in "iu" or ((keys < -1) | (keys >= self._model.nkey)).any():
                raise ValueError(f"keyframe must be in [-1, {self._model.nkey}), got {keys}")
            if keys.shape not in ((), (1,), chosen.shape):
                raise ValueError(f"give one keyframe, or one for each of the {len(chosen)} ids")
        _check_stage(stage)
        for array in self._state.values():
            if array.size:
                array[chosen] = 0
        self._state["qpos"][chosen] = self._rows_of("qpos0", chosen)
        if self._model.neq:
            self._state["eq_active"][chosen] = self._rows_of("eq_active0", chosen)
        if self._model.nmocap:
            bodies = np.argsort(self._model.body_mocapid)[-self._model.nmocap :]
            for part in ("pos", "quat"):
                poses = self._rows_of(f"body_{part}", chosen)
                self._state[f"mocap_{part}"][chosen] = poses[:, bodies]
        if keyed:
            keys = np.broadcast_to(keys, chosen.shape)
            chosen, keys = chosen[keys >= 0], keys[keys >= 0]
            for name, field in _FROM_KEYFRAME.items():
                values = self._all_rows(field)[chosen, keys]
                self._state[name][chosen] = values.reshape(len(keys), *self._state[name].shape[1:])
        if stage:
            self._run(sims, 0, stage)
        else:
            self.faults[slice(None) if sims is None else sims] = 0

    def cast(self, ids: Ids, poses: Array, rays: Array, reach: float) -> NDArray[np.float32]:
        sims = self._checked(ids)
        if self._targets is None:
            self._targets = Targets(self._model, self._obstacles)
            if not {"xpos", "xquat"} <= self._outputs.keys():
                for name in ("xpos", "xquat"):
                    self.bind(name)
                self._run(None, 0, int(mujoco.mjtStage.mjSTAGE_POS))
        rows = {name: self._outputs[name] for name in ("xpos", "xquat")}
        for name in GEOM_FIELDS:
            rows[name] = self.expanded.get(name, self._shared[name][None])
        is_painted = any(self.expanded[n].flags.writeable for n in self.expanded.keys() & _PAINT)
        visible = (
            _visible_geoms(Models(self._model, self.expanded)) if is_painted else self._visible
        )
        targets = self._targets.addresses(rows | {"geom_visible": visible})
        poses, rays = _narrowed(poses), _narrowed(rays)
        distances = np.empty((len(poses), len(rays)), np.float32)
        arguments = targets.ctypes, poses.ctypes, rays.ctypes, len(rays), reach, distances.ctypes
        self._functions.mjv_cast(self._engine, *self._selection(sims), *arguments)
        return distances

    def _run(self, sims: Array | None, nstep: int, stage: int, elapsed: float = 0.0) -> None:
        _check_stage(stage)
        if self.expanded and len(self._obstacles):
            self._require_obstacles_in_place(sims, self._obstacles)
        self._functions.mjv_step(self._engine, *self._selection(sims), nstep, stage, elapsed)

    def _require_obstacles_in_place(self, sims: Array | None, geoms: Array) -> None:
        for name in self.expanded.keys() & PLACING_FIELDS:
            rows = self.expanded[name][slice(None) if sims is None else sims]
            if len(moved := np.nonzero(rows[:, geoms] != self._shared[name][geoms])[1]):
                raise UnsupportedError(
                    f"the vector executor cannot change the {name} of the obstacle "
                    f"{Models(self._model, {}).name('geom', geoms[moved[0]])}; "
                    "use the exact executor"
                )

    def _selection(self, sims: Array | None) -> tuple[bytes | None, int]:
        return (None, self._num_sims) if sims is None else (sims.tobytes(), len(sims))

    def _checked(self, ids: Ids) -> NDArray[np.int64] | None:
        if ids is None:
            return None
        sims = np.asarray(ids)
        if sims.dtype == bool:
            if sims.shape != (self._num_sims,):
                raise ValueError(f"a boolean mask must have shape ({self._num_sims},)")
            sims = np.flatnonzero(sims)
        elif sims.ndim != 1 or (sims.size and sims.dtype.kind not in "iu"):
            raise ValueError(f"ids must be a list of integers, got {sims.dtype} {sims.shape}")
        elif np.count_nonzero(sims[1:] <= sims[:-1]):
            raise ValueError(f"ids must be sorted and unique, got {sims}")
        elif sims.size and (sims[0] < 0 or sims[-1] >= self._num_sims):
            raise ValueError(f"ids must be in [0, {self._num_sims}), got {sims}")
        return sims.astype(np.int64, copy=False)

    def may_change(self, name: str) -> bool:
        return (is_inert(name) or name in self._shared) and name not in self._fixed

    def _nominal(self, name: str) -> Array:
        return np.asarray(self._shared.get(name, model_field(self._model, name)))

    def _all_rows(self, name: str) -> Array:
        values = self.expanded.get(name, self._nominal(name)[None])
        return np.broadcast_to(values, (self._num_sims, *values.shape[1:]))

    def _rows_of(self, name: str, sims: Array) -> Array:
        """Those of `sims`, or one that stands for them all."""
        return self.expanded[name][sims] if name in self.expanded else self._nominal(name)[None]

    def _share(self, name: str, values: ArrayLike) -> None:
        self._shared[name] = _narrowed(values)
        self._point_at(name, self._shared[name][None], is_shared=True)

    def _give_rows(self, name: str, values: ArrayLike) -> Array:
        array = np.repeat(_narrowed(values)[None], self._num_sims, axis=0)
        if name in self._core.fields:
            self._point_at(name, array, is_shared=False)
        return array

    def _point_at(self, name: str, array: Array, is_shared: bool) -> None:
        if name in self._muted:
            array, is_shared = np.zeros_like(array[:1]), True
        items, stride = (*array.shape[1:], 1, 1)[:2]
        if name.startswith("opt."):
            items, stride = 1, items
        field, scalar = list(self._core.fields).index(name), _SCALARS[array.dtype]
        self._functions.mjv_bind(
            self._engine, field, array.ctypes, scalar, items, stride, is_shared
        )


def _narrowed(values: ArrayLike) -> Array:
    """A copy, in the core's types."""
    array = np.asarray(values)
    narrow = {"f": np.float32, "u": bool}.get(array.dtype.kind, array.dtype)
    with np.errstate(over="ignore"):  # A range of ±1e100 is as good as an infinite one.
        return np.array(array, narrow, order="C")


def _visible_geoms(models: Models) -> Array:
    """Those that a ray can hit, shape (k, ngeom)."""
    own, materials = models.values("geom_rgba")[..., 3], models.values("geom_matid")
    alphas = np.pad(models.values("mat_rgba")[..., 3], ((0, 0), (0, 1)))
    return np.asarray(np.where(materials < 0, own, np.take_along_axis(alphas, materials, 1)) != 0)


def _check_stage(stage: int) -> None:
    if not 0 <= stage <= 3:
        raise ValueError(f"stage must be an mjtStage, from 0 to 3; got {stage}")


def _destroy(core: Core, engine: ctypes.c_void_p, owner: int) -> None:
    if os.getpid() == owner:  # A forked child has none of the threads that this would wait for.
        core.functions.mjv_destroy(engine)
