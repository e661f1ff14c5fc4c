"""Plays a log's commands to many candidate robots at once.

The log is cut into pieces, and each pair of a candidate and a piece is one world. A world starts
from the logged state a little before its piece, so that the noise of that state has died away.
A candidate is a row of armatures, frictions, dampings and strengths by joint, and last the delay.
"""

from dataclasses import replace
from itertools import pairwise
from math import ceil

import numpy as np
from numpy.typing import NDArray

from unilab.base.errors import ConfigError
from unilab.identification.log import GAP_S, Log
from unilab.identification.stand import JOINT_TERMS, Floats, Stand
from unisim import Reading, ResetPayload, ResetTerm, SimBackend, Write, create_backend

MAX_DELAY_S = 0.15
MAX_PIECES = 40

_PIECE_S, _LEAD_S, _BIN_S = 1.5, 0.3, 0.02
_LOCKED = 1e5  # an armature that keeps a joint still


class Replay:
    """Readings are compared as means over bins of time, in arrays of (bins, pieces, channels).

    Attributes:
        times, measured: of each bin.
        counts: the log's readings in each bin.
    """

    def __init__(self, stand: Stand, log: Log, candidates: int) -> None:
        self._stand, self._candidates = stand, candidates
        starts, ends = _pieces(log)
        entity = replace(stand.entity, actuators=log.drives, self_collision=False)
        plan = replace(stand.plan, num_envs=candidates * len(starts), entities=(entity,))
        self.backend: SimBackend = create_backend("mujoco", plan)
        layout = self.backend.layout
        self.timestep_s = h = layout.timestep_s
        robot = layout.entities[entity.name]
        self._qpos = [stand.joints[name].qpos for name in log.joints]
        self._dofs = [stand.joints[name].dof for name in log.joints]
        self._motors = [next(a.column for a in robot.actuators if a.joint == n) for n in log.joints]
        frame = self.backend.watch([Reading.QPOS, Reading.QVEL, Reading.DIVERGED])
        self._seen = frame.unpack(frame.data)

        self._per_bin = max(1, round(_BIN_S / h))
        bins = ceil((ends - starts).max() / (h * self._per_bin))
        self._steps, self._history = bins * self._per_bin, ceil(MAX_DELAY_S / h) + 1
        edges = starts + h * np.arange(-self._history, self._steps + 1)[:, None]
        self._controls = _held_means(log, edges).astype(np.float32)
        self._start = _state_at(log, starts)

        # A reading between two steps is compared with a blend of them.
        self._blend = np.zeros((2, self._steps, len(starts), 1), np.float32)
        self.counts = np.zeros((bins, len(starts)))
        self.measured = np.zeros((bins, len(starts), log.readings.shape[1]))
        self.times = np.zeros_like(self.counts)
        for piece, (start, end) in enumerate(zip(starts, ends, strict=True)):
            rows = (log.reading_times >= start + _LEAD_S) & (log.reading_times < end - 1e-9)
            whole, part = np.divmod((log.reading_times[rows] - start) / h + 1e-6, 1)
            step = whole.astype(int).clip(max=self._steps - 1)
            place = step // self._per_bin
            np.add.at(self.counts[:, piece], place, 1)
            share = 1 / self.counts[place, piece]
            np.add.at(self._blend[0, :, piece, 0], step, share * (1 - part))
            np.add.at(self._blend[1, :, piece, 0], step, share * part)
            np.add.at(self.measured[:, piece], place, share[:, None] * log.readings[rows])
            np.add.at(self.times[:, piece], place, share * log.reading_times[rows])
        self.seconds = float((ends - starts - _LEAD_S).sum())

    def errors(self, candidates: Floats) -> NDArray[np.float32]:
        """Simulated less measured, (candidates, bins, pieces, channels). NaN if it diverged.

        A position's mean error is taken off: an encoder's zero is seldom the model's.
        """
        count, pieces = self._candidates, self.counts.shape[1]
        self._restart(candidates)
        late, part = np.divmod(candidates[:, -1] / self.timestep_s, 1)
        rows, older = self._history - late.astype(int), part.astype(np.float32)[:, None, None]
        control = np.zeros((count * pieces, self.backend.layout.nu), np.float32)
        errors = np.tile(-self.measured.astype(np.float32), (count, 1, 1, 1))
        before = self._read()
        for step in range(self._steps):
            newer = self._controls[rows + step]
            newer += older * (self._controls[rows + step - 1] - newer)
            control[:, self._motors] = newer.reshape(len(control), -1)
            self.backend.step(control)
            after = self._read()
            if self._blend[:, step].any():
                blend = self._blend[0, step] * before + self._blend[1, step] * after
                errors[:, step // self._per_bin] += blend
            before = after
        positions, shares = errors[..., : len(self._dofs)], self.counts / self.counts.sum()
        means = np.einsum("cbpj,bp->cj", positions, shares.astype(np.float32))
        positions -= means[:, None, None] * (shares > 0)[..., None]
        errors[self._seen[Reading.DIVERGED].reshape(count, pieces).any(1)] = np.nan
        return errors

    def _read(self) -> NDArray[np.float32]:
        parts = [self._seen[Reading.QPOS][:, self._qpos]]
        if self.measured.shape[2] > len(self._dofs):
            parts.append(self._seen[Reading.QVEL][:, self._dofs])
        return np.hstack(parts).reshape(self._candidates, *self.measured.shape[1:])

    def _restart(self, candidates: Floats) -> None:
        pieces, stand = self.counts.shape[1], self._stand
        values = candidates[:, :-1].reshape(len(candidates), 4, -1).repeat(pieces, 0).swapaxes(0, 1)
        pos, vel = (np.tile(each, (len(candidates), 1)) for each in self._start)
        changes = {
            ResetTerm.QPOS: (self._qpos, pos),
            ResetTerm.QVEL: (self._dofs, vel),
            ResetTerm.ACTUATOR_STRENGTH: (self._motors, values[3]),
            **{term: (self._dofs, values[row]) for row, term in enumerate(JOINT_TERMS.values())},
        }
        unlogged = [stand.joints[name].dof for name in stand.drives or stand.joints]
        unlogged = [dof for dof in unlogged if dof not in self._dofs]
        every, writes = np.ones(len(pos), bool), {}
        for term, (columns, new) in changes.items():
            rows = self.backend.get_reset_term_default(term).astype(np.float32).repeat(len(pos), 0)
            if unlogged and term is ResetTerm.QPOS:
                rows[:] = stand.qpos
            if term is ResetTerm.JOINT_ARMATURE:
                rows[:, unlogged] = _LOCKED
            rows[:, columns] = new
            writes[term] = Write(every, rows)
        self.backend.commit(ResetPayload(every, writes))


def _pieces(log: Log) -> tuple[Floats, Floats]:
    """When each starts, with its lead, and ends. Of a long log, those with the most motion."""
    sent, read = log.control_times, log.reading_times
    breaks = np.flatnonzero(np.diff(sent) > GAP_S)
    pieces = []
    for first, last in zip(sent[[0, *breaks + 1]], sent[[*breaks, -1]], strict=True):
        begin = first + MAX_DELAY_S + _LEAD_S
        cuts = np.linspace(begin, last, max(0, ceil((last - begin) / _PIECE_S) + 1))
        for start, end in pairwise(cuts):
            low, high = np.searchsorted(read, [start - _LEAD_S, end])
            if high - low > 2 and end - read[low] > 2 * _LEAD_S:
                motion = log.readings[low:high, : len(log.drives)].std(0).sum()
                pieces.append((motion, read[low], end))
    if not pieces:
        raise ConfigError(
            f"the log has no whole second without a gap of {GAP_S:g} s or a change of gains; "
            "record for longer"
        )
    starts, ends = np.array(sorted(piece[1:] for piece in sorted(pieces)[-MAX_PIECES:])).T
    return starts, ends


def _held_means(log: Log, edges: Floats) -> Floats:
    """The mean control between each of `edges` and the next, along their first axis."""
    times = np.concatenate([[edges.min() - 1], log.control_times, [edges.max() + 1]])
    times = np.maximum.accumulate(np.minimum(times, times[-1]))
    times[0] = min(times[0], log.control_times[0])
    held = np.concatenate([log.controls[:1], log.controls]) * np.diff(times)[:, None]
    sums = np.concatenate([np.zeros_like(held[:1]), held.cumsum(0)])
    at_edges = np.stack([np.interp(edges, times, column) for column in sums.T], axis=-1)
    return np.asarray(np.diff(at_edges, axis=0) / np.diff(edges, axis=0)[..., None])


def _state_at(log: Log, starts: Floats) -> tuple[Floats, Floats]:
    """Without logged speeds, they are the slope over about 20 ms."""
    times, count = log.reading_times, len(log.drives)
    rows = np.searchsorted(times, starts)
    if log.readings.shape[1] > count:
        return log.readings[rows, :count], log.readings[rows, count:]
    later = np.searchsorted(times, starts + _BIN_S / 2).clip(max=len(times) - 1)
    earlier = (np.searchsorted(times, starts - _BIN_S / 2) - 1).clip(min=0)
    slope = (log.readings[later] - log.readings[earlier]) / (times[later] - times[earlier])[:, None]
    return log.readings[rows], slope
