"""Runs envs that each keep one variant, on one `Batch` per pool, behind global env ids.

Guarantees:

- Every env starts at its own variant's `qpos0` and follows that variant's own compiled scene.
- Bodies, geoms and sites are addressed by the public columns of `VariantPools`. A column that an
  env's variant lacks reads as zero and ignores writes.
- `ids` is a sorted array of distinct env ids, or None for all. A call touches no other env.
- `read` may return a live view: copy what must outlast the next call, and never write into it. With
  one pool whose columns are its own ids, reading all envs copies nothing.
- Derived fields are as fresh as the last call's `stage` left them. The first read of one runs
  `forward` on all envs, which changes neither their state nor `faults`.
"""

from collections.abc import Iterator

import mujoco
import mujoco.batch
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mjbatch.batch import ALL_STAGES, NO_STAGE, Batch
from mjbatch.choice import choose_executor
from mjbatch.executor import UnsupportedError
from mjbatch.variants.fields import DATA_FIELDS, DERIVED, Array, model_field
from mjbatch.variants.pools import (
    Pool,
    VariantPools,
    column_kind,
    require_field,
    require_one_shape,
    take_columns,
)

EnvIds = NDArray[np.integer] | None

_MODEL_FIELDS: frozenset[str] = mujoco.batch.MODEL_FIELDS
_FIELDS: frozenset[str] = _MODEL_FIELDS | DATA_FIELDS
_IDENTITY = ("geom_type", "geom_dataid", "site_type", "site_dataid")
_ALL = slice(None)


class RoutedBatch:
    """`len(assignment)` envs, of which env `i` holds variant `assignment[i]` of `pools` for life.

    Attributes:
        faults: each env's `Fault` bits from its last call, shape (num_envs,); 0 is sound.
        num_threads: as in `Batch`.
    """

    def __init__(
        self,
        pools: VariantPools,
        assignment: ArrayLike,
        executor: str = "auto",
        num_threads: int | None = None,
    ) -> None:
        variants = np.asarray(assignment)
        if variants.ndim != 1 or not variants.size or variants.dtype.kind not in "iu":
            raise ValueError(
                "assignment must hold one integer per env, at least one; "
                f"got {variants.dtype} of shape {variants.shape}"
            )
        if (wrong := (variants < 0) | (variants >= len(pools.names))).any():
            raise ValueError(
                f"env {wrong.argmax()} is assigned variant {variants[wrong][0]}; "
                f"choose from 0 to {len(pools.names) - 1}"
            )
        self.num_envs = len(variants)
        self.faults = np.zeros(self.num_envs, np.uint8)
        self._groups: list[_Group] = []
        self._group_of = np.empty(self.num_envs, np.intp)
        self._sim_of = np.empty(self.num_envs, np.intp)
        # Variants that no env has count too, so that the physics does not depend on the assignment.
        chosen, self._reason, _ = choose_executor(
            executor, [(pool.model, pool.rows) for pool in pools.pools]
        )
        self._chosen, wanted = chosen, executor if chosen == "vector" else "exact"
        for pool in pools.pools:
            envs = np.flatnonzero(np.isin(variants, pool.variants))
            if len(envs):
                self._group_of[envs], self._sim_of[envs] = len(self._groups), np.arange(len(envs))
                rows = np.searchsorted(pool.variants, variants[envs])
                self._groups.append(_Group(pool, envs, rows, wanted, num_threads))
        self.num_threads = max(group.batch.num_threads for group in self._groups)

    @property
    def executor(self) -> str:
        """As in `Batch`. If one pool changes over, all do before their next step."""
        return "exact" if self._cause_of_change() else self._chosen

    @property
    def executor_reason(self) -> str:
        return self._cause_of_change() or self._reason

    def read(self, field: str, ids: EnvIds = None) -> Array:
        """An `MjData` field, an `MjModel` field or `opt.<name>`, shape (len(ids), ...)."""
        if len(self._groups) == 1:
            return self._groups[0].read(field, ids)
        routes = list(self._route(ids))
        if not routes:
            return self._groups[0].read(field, ids)
        parts = [group.read(field, sims) for group, sims, _ in routes]
        require_one_shape(field, parts)
        values = np.empty((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
        for (_, _, where), part in zip(routes, parts, strict=True):
            values[where] = part
        return values

    def write(self, field: str, ids: EnvIds, values: ArrayLike) -> None:
        """Set a state or model field to `values`, which broadcast to what `read` returns.

        Follow a change to masses, sizes, poses or armature with `set_const`. Mesh geoms ignore
        "geom_size".
        """
        array = np.asarray(values)
        if len(self._groups) == 1:
            self._groups[0].writable(field)
            self._groups[0].write(field, ids, array)
            return
        count = self.num_envs if ids is None else len(ids)
        for group, sims, where in self._route(ids):
            target = group.writable(field)
            per_env = array.ndim == target.ndim and len(array) == count
            group.write(field, sims, array[where] if per_env else array)

    def set_const(self, ids: EnvIds = None) -> None:
        """Derive the constants that follow from the model fields written so far."""
        for group, sims, _ in self._route(ids):
            group.batch.set_const(sims)

    def step(self, nstep: int = 1, stage: int = NO_STAGE) -> None:
        """Take `nstep` physics steps, then compute the new state's fields up to `stage`."""
        for group in self._groups:
            if len(self._groups) > 1 and (cause := self._cause_of_change()):
                group.batch._change_over(cause)
            group.batch.step(None, nstep, stage)
            self._collect_faults(group, None)

    def forward(self, ids: EnvIds = None, stage: int = ALL_STAGES) -> None:
        """Compute the derived fields up to `stage`, without advancing time."""
        for group, sims, _ in self._route(ids):
            group.batch.forward(sims, stage)
            self._collect_faults(group, sims)

    def reset(self, ids: EnvIds = None, stage: int = ALL_STAGES) -> None:
        """Wipe the state back to each variant's `qpos0`. Written model fields stay."""
        for group, sims, _ in self._route(ids):
            group.batch.reset(sims, stage=stage)
            self._collect_faults(group, sims)

    def cast(
        self, poses: ArrayLike, rays: ArrayLike, reach: float, ids: EnvIds = None
    ) -> NDArray[np.float32]:
        """As in `Batch`. Each env's rays meet its own variant."""
        frames = np.asarray(poses)
        if len(self._groups) == 1:
            return self._groups[0].batch.cast(frames, rays, reach, ids)
        distances = np.empty((len(frames), len(np.asarray(rays))), np.float32)
        if len(frames) != (count := self.num_envs if ids is None else len(ids)):
            raise ValueError(f"poses must have shape {(count, 7)}, got {frames.shape}")
        for group, sims, where in self._route(ids):
            distances[where] = group.batch.cast(frames[where], rays, reach, sims)
        return distances

    def _cause_of_change(self) -> str:
        return max(group.batch._cause_of_change() for group in self._groups)

    def _route(self, ids: EnvIds) -> Iterator[tuple["_Group", EnvIds, Array | slice]]:
        """Each group that has some of `ids`, their ids in it, and their positions in `ids`."""
        if len(self._groups) == 1:
            yield self._groups[0], ids, _ALL
        elif ids is None:
            for group in self._groups:
                yield group, None, group.envs
        elif len(ids):
            group_of, sims = self._group_of[ids], self._sim_of[ids]
            for index in np.flatnonzero(np.bincount(group_of)):
                where = np.flatnonzero(group_of == index)
                yield self._groups[index], sims[where], where

    def _collect_faults(self, group: "_Group", sims: EnvIds) -> None:
        if len(self._groups) == 1:
            self.faults[_ALL if sims is None else sims] = _select(group.batch.faults, sims)
        else:
            self.faults[_select(group.envs, sims)] = _select(group.batch.faults, sims)


class _Group:
    """The envs of one pool. `rows` gives each one's variant, counted within the pool."""

    def __init__(
        self, pool: Pool, envs: Array, rows: Array, executor: str, num_threads: int | None
    ) -> None:
        self.envs = envs
        varied = {field: values[rows] for field, values in pool.rows.items()}
        self.batch = Batch(pool.model, len(envs), executor, num_threads, rows=varied)
        self._varied = varied
        self._sims = np.arange(len(envs))
        self._arrays: dict[str, Array] = {}

        self._ids: dict[str | None, Array] = {}  # Only where columns are not the model's ids.
        for kind, table in pool.ids.items():
            ids, own = table[rows], np.arange(getattr(pool.model, f"n{kind}"))
            if ids.shape[1] != len(own) or (ids != own).any():
                self._ids[kind] = ids
        self._is_mesh = self._array("geom_type") == int(mujoco.mjtGeom.mjGEOM_MESH)

    def read(self, field: str, sims: EnvIds) -> Array:
        array, ids = self._array(field), self._ids.get(column_kind(field))
        if ids is None:
            return _select(array, sims)
        return take_columns(array, _select(self._sims, sims), _select(ids, sims))

    def write(self, field: str, sims: EnvIds, values: Array) -> None:
        array, ids = self._arrays[field], self._ids.get(column_kind(field))
        if ids is None and field != "geom_size":
            array[_ALL if sims is None else sims] = values
            return
        rows = _select(self._sims, sims)
        if ids is None:
            ids = np.broadcast_to(np.arange(array.shape[1]), array.shape[:2])
        ids = ids[rows]
        values = np.broadcast_to(values, (*ids.shape, *array.shape[2:]))
        rows = np.broadcast_to(rows[:, None], ids.shape)
        wanted = ids >= 0
        if field == "geom_size":
            wanted[wanted] = ~self._is_mesh[rows[wanted], ids[wanted]]
        array[rows[wanted], ids[wanted]] = values[wanted]

    def writable(self, field: str) -> Array:
        if field in _IDENTITY:
            raise ValueError(f"{field} belongs to the env's variant; add a variant to change it")
        if field not in self._arrays and field in _MODEL_FIELDS:
            self._arrays[field] = self.batch.expand(field)
        array = self._array(field)
        if not array.flags.writeable and field in _MODEL_FIELDS:
            raise UnsupportedError(f"the vector executor cannot change {field}; use the exact one")
        if not array.flags.writeable:
            raise ValueError(f"{field} is computed; write a state field (qpos, ctrl, ...) instead")
        return array

    def _array(self, field: str) -> Array:
        if field in self._arrays:
            return self._arrays[field]
        require_field(field, _FIELDS)
        if field in DERIVED:
            array = self.batch.expand(field)
        elif field in self._varied:  # Nobody has written to it.
            return np.broadcast_to(self._varied[field], self._varied[field].shape)
        elif field in _MODEL_FIELDS:  # Expanding it just to read it would slow every step.
            shared = np.asarray(model_field(self.batch.model, field))
            return np.broadcast_to(shared, (len(self.envs), *shared.shape))
        else:
            array = self.batch.bind(field)
            if not array.flags.writeable:
                warmstart = self.batch.bind("qacc_warmstart")
                before = warmstart.copy()
                self.batch.forward()
                warmstart[:] = before
        self._arrays[field] = array
        return array


def _select(array: Array, sims: EnvIds) -> Array:
    return array if sims is None else array[sims]
