"""Applies a commit to one group's worlds, by masks, without ever reading from the device.

A commit is `restart`, then `write` for each term, then `settle`. MuJoCo Warp's `set_const` and
`forward` take no mask, so they run for all worlds, and only the marked ones keep the results.
"""

import copy
from collections.abc import Mapping
from operator import attrgetter

import mujoco
import mujoco_warp as mjw
import numpy as np
import warp as wp

from unisim._mjwarp import kernels
from unisim._mjwarp.device import floats, only_if
from unisim._mjwarp.worlds import DERIVED, Worlds, id_table
from unisim._scene.compiled import FRICTIONS, MODEL_FIELDS
from unisim._scene.terms import ACTUATOR_TERMS, NEED_SET_CONST, STATE_FIELDS, Actuation
from unisim.backend import Reading
from unisim.reset import ResetTerm

# MuJoCo Warp leaves gradients on for this one module, which triples the time to compile it.
wp.set_module_options({"enable_backward": False}, wp.get_module(mjw.set_const.__module__))

_MODEL_FIELDS = MODEL_FIELDS | dict.fromkeys(FRICTIONS, "geom_friction")


class _Marks:
    """A set of worlds, on the device."""

    def __init__(self, worlds: Worlds) -> None:
        self._envs = worlds.envs
        self.marked = wp.zeros(worlds.count, dtype=bool)
        self.any = wp.zeros(1, dtype=int)

    def add(self, mask: wp.array) -> None:
        wp.launch(kernels.mark, len(self.marked), [mask, self._envs, self.marked, self.any])

    def clear(self) -> None:
        self.marked.zero_()
        self.any.zero_()


class TermWriter:
    """Its methods only issue work, and so can be captured."""

    def __init__(self, worlds: Worlds, actuation: Actuation) -> None:
        self._worlds, group, model = worlds, worlds.group, worlds.model
        self._restarted, self._touched = _Marks(worlds), _Marks(worlds)
        self._stale, self._retuned = _Marks(worlds), _Marks(worlds)

        self._targets = {term: getattr(worlds.data, name) for term, name in STATE_FIELDS.items()}
        self._targets |= {term: attrgetter(name)(model) for term, name in _MODEL_FIELDS.items()}
        for term in ACTUATOR_TERMS:
            self._targets[term] = wp.array(actuation.defaults[term][group.envs], dtype=float)
        tables = actuation.gain, actuation.bias[..., :1], actuation.force_range
        self._nominal = wp.array(np.concatenate(tables, axis=-1)[group.envs], dtype=float)
        self._follows = wp.array(actuation.follows, dtype=int)
        self._tunable = wp.array(actuation.tunable, dtype=bool)
        self._caps = {
            field: [
                wp.array(caps.actuators, dtype=int),
                wp.array(caps.parts, dtype=int),
                wp.array(caps.ranges[group.envs], dtype=wp.vec2),
            ]
            for field, caps in actuation.caps.items()
        }
        self._holdings = {
            field: [
                wp.array(holding.columns, dtype=int),
                wp.array(holding.weights, dtype=float),
                wp.array(holding.offsets, dtype=float),
            ]
            for field, holding in actuation.holdings.items()
        }
        self._hold_pose(worlds.everyone)
        self._added_damping = wp.array(actuation.added_damping, dtype=float)

        geoms = group.ids["geom"]
        is_mesh = group.model.geom_type[geoms] == int(mujoco.mjtGeom.mjGEOM_MESH)
        bodies = id_table(group.ids["body"])
        self._ids = {term: bodies for term in ResetTerm if term.name.startswith("BODY_")}
        self._ids |= dict.fromkeys(FRICTIONS, id_table(geoms))
        self._ids[ResetTerm.GEOM_SIZE] = id_table(np.where(is_mesh, -1, geoms))

        self._derived = [name for name in DERIVED if getattr(model, name).size]
        self._scratch = copy.copy(model)  # the same inputs, but outputs of its own
        for name in self._derived:
            setattr(self._scratch, name, wp.clone(getattr(model, name)))

    def restart(self, mask: wp.array) -> None:
        worlds, restarted = self._worlds, self._restarted

        def wipe() -> None:
            mjw.reset_data(worlds.model, worlds.data, restarted.marked)
            wp.launch(kernels.clear_marked, worlds.count, [restarted.marked, worlds.diverged])

        for marks in (restarted, self._touched, self._stale, self._retuned):
            marks.clear()
        restarted.add(mask)
        self._touched.add(mask)
        only_if(restarted.any, wipe)

    def write(self, term: ResetTerm, mask: wp.array, rows: wp.array) -> None:
        worlds, target = self._worlds, self._targets[term]
        if not target.size:
            return
        ids, columns, entries = worlds.same_ids, 1, 1
        if term in self._ids:
            ids, columns, entries = self._ids[term], rows.shape[1], target.shape[1]
        inputs = [
            mask,
            worlds.envs,
            ids,
            floats(rows.contiguous(), columns),
            FRICTIONS.get(term, 0),
            floats(target, entries),
        ]
        wp.launch(kernels.write_rows, (worlds.count, columns), inputs)
        if term is ResetTerm.JOINT_DAMPING:
            inputs = [mask, worlds.envs, self._added_damping, target]
            wp.launch(kernels.add_to_rows, target.shape, inputs)
        self._touched.add(mask)
        if term in NEED_SET_CONST:
            self._stale.add(mask)
        if term in ACTUATOR_TERMS:
            self._retuned.add(mask)

    def settle(self, with_constants: bool, views: Mapping[Reading, wp.array]) -> None:
        """Derive what follows from the writes, and publish the worlds that they touched."""
        worlds, model = self._worlds, self._worlds.model

        def publish() -> None:
            worlds.catch_faults()
            worlds.update(views)
            worlds.publish(views, self._touched.marked)

        if model.nu:
            inputs = [self._retuned.marked, self._follows, self._tunable, self._nominal]
            inputs += [self._targets[term] for term in ACTUATOR_TERMS]
            outputs = model.actuator_gainprm, model.actuator_biasprm, model.actuator_forcerange
            inputs += [floats(output, model.nu) for output in outputs]
            wp.launch(kernels.set_actuators, (worlds.count, model.nu), inputs)
        for field, tables in self._caps.items():
            strength, caps = self._targets[ResetTerm.ACTUATOR_STRENGTH], getattr(model, field)
            inputs = [self._retuned.marked, *tables, strength, caps]
            wp.launch(kernels.scale_caps, (worlds.count, len(tables[0])), inputs)
        self._hold_pose(self._restarted.marked)
        if with_constants:
            only_if(self._stale.any, self._derive_constants)
        only_if(self._touched.any, publish)

    def _hold_pose(self, marked: wp.array) -> None:
        data = self._worlds.data
        for field, tables in self._holdings.items():
            inputs = [marked, *tables, data.qpos, getattr(data, field)]
            wp.launch(kernels.hold_pose, (len(marked), len(tables[0])), inputs)

    def _derive_constants(self) -> None:
        worlds = self._worlds
        mjw.set_const(self._scratch, worlds.data, restore=False)
        for name in self._derived:
            rows = [floats(getattr(model, name), 1) for model in (self._scratch, worlds.model)]
            wp.launch(kernels.copy_marked, worlds.count, [self._stale.marked, *rows])
