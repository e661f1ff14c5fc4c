"""The reset transaction: events stage their writes here, and all reach the backend in one commit.

Staged writes are not visible in the scene until then.

A randomized model value is the nominal one with each event's `Layer` applied in turn. An event only
ever replaces its own layer, so values cannot drift, and events on one field combine whatever their
modes: a payload added at start-up stays when all masses are scaled afresh at each reset.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from unilab.base.bridge import Bridge
from unilab.base.errors import ConfigError
from unilab.base.state import StateStore
from unilab.base.tensors import Chosen, Index, assign
from unisim import Reading, ResetTerm

_READINGS = {ResetTerm.QPOS: Reading.QPOS, ResetTerm.QVEL: Reading.QVEL}


@dataclass(frozen=True, eq=False)
class Layer:
    """One event's effect on some columns of a model term: value -> value * scale + offset."""

    term: ResetTerm
    columns: Index
    scale: Tensor
    offset: Tensor
    scales_inertia: bool


class ResetTransaction:
    def __init__(self, bridge: Bridge, state: StateStore) -> None:
        self._bridge = bridge
        self._state = state
        self._nobody = torch.zeros(bridge.num_envs, dtype=torch.bool, device=bridge.device)
        self._restart = self._nobody
        self._masks: dict[ResetTerm, Tensor] = {}
        self._staged: dict[ResetTerm, Tensor] = {}
        self._layers: list[Layer] = []
        self._unread: dict[ResetTerm, Tensor] = {}
        self._start = {term: bridge.table(term).clone() for term in _READINGS}
        self.start_qpos = self._start[ResetTerm.QPOS]
        """Where a restarted env stands unless an event moves it. Entities fill in their poses."""

    @property
    def pending(self) -> bool:
        return bool(self._masks)

    def restart(self, mask: Tensor) -> None:
        """Begin anew in these envs: in the default pose and at rest, but for start-up events."""
        self._restart = self._restart | mask
        for term, rows in self._start.items():
            self.write_state(term, mask, slice(None), rows)

    def keep_as_start(self) -> None:
        """Make the staged state the start of every episode, so that start-up events last."""
        for term, rows in self._start.items():
            rows.copy_(self.staged(term))

    def staged(self, term: ResetTerm) -> Tensor:
        """A state term as it will be after the commit."""
        if term not in _READINGS:  # only we change it, so we keep it
            if term not in self._unread:
                self._require(term)
                self._start[term] = self._bridge.table(term).clone()
                with self._state.owned_by("env"):
                    name = term.value.removeprefix("body_")
                    self._unread[term] = self._state.keep(name, self._start[term].clone())
            return self._unread[term]
        if term not in self._staged:
            self._staged[term] = self._bridge.read(_READINGS[term]).clone()
        return self._staged[term]

    def start(self, term: ResetTerm) -> Tensor:
        """A state term in a restarted env, unless an event changes it."""
        if term not in self._start:
            self.staged(term)
        return self._start[term]

    def mocap_poses(self) -> Tensor | None:
        """(num_envs, mocap bodies, 7), once an event has placed any."""
        if ResetTerm.MOCAP_POS not in self._unread:
            return None
        return torch.cat([self.staged(ResetTerm.MOCAP_POS), self.staged(ResetTerm.MOCAP_QUAT)], 2)

    def write_state(
        self, term: ResetTerm, mask: Tensor, columns: Index, values: Tensor | float
    ) -> None:
        rows = self.staged(term)
        chosen = rows[:, columns]
        assign(chosen, mask, values)
        if isinstance(columns, Tensor):  # which made `chosen` a copy
            rows[:, columns] = chosen
        self._mark(term, mask)

    def add_layer(self, term: ResetTerm, columns: Index, scales_inertia: bool = False) -> Layer:
        """A layer that changes nothing yet. One on mass may scale inertia along with it."""
        self._require(term)
        if scales_inertia:
            self._require(ResetTerm.BODY_INERTIA)
        nominal = self._bridge.table(term)[:, columns]
        scale = self._state.keep(f"{term.value}_scale", torch.ones_like(nominal).contiguous())
        offset = self._state.keep(f"{term.value}_offset", torch.zeros_like(scale))
        self._layers.append(Layer(term, columns, scale, offset, scales_inertia))
        return self._layers[-1]

    def write_layer(
        self, layer: Layer, mask: Tensor, scale: Tensor | float, offset: Tensor | float
    ) -> None:
        assign(layer.scale, mask, scale)
        assign(layer.offset, mask, offset)
        self._mark_layer(layer, mask)

    def rewrite_layers(self) -> None:
        """Stage every randomized value of every env, as after loading a checkpoint."""
        for layer in self._layers:
            self._mark_layer(layer, ~self._nobody)

    def model_values(self, term: ResetTerm, among: Chosen | None = None) -> Tensor:
        """A model term as it will be after the commit: nominal, with every layer applied."""
        take = among.take if among else lambda rows: rows
        rows = self._apply(term, [layer for layer in self._layers if layer.term is term], take)
        if term is ResetTerm.BODY_INERTIA and (
            carried := [layer for layer in self._layers if layer.scales_inertia]
        ):
            nominal = take(self._bridge.table(ResetTerm.BODY_MASS))
            masses = self._apply(ResetTerm.BODY_MASS, carried, take)
            rows = rows * torch.where(nominal > 0, masses / nominal, 1)[..., None]
        return rows

    def commit(self) -> Tensor:
        """Send everything staged to the backend, and return a mask of the envs it changed."""
        writes, changed = {}, self._restart
        for term, mask in self._masks.items():
            if term in self._start:
                rows = self.staged(term)
            else:
                among = Chosen(mask)
                rows = among.spread(self.model_values(term, among), self._bridge.table(term))
            writes[term] = (mask, rows)
            changed = changed | mask
        self._bridge.commit(self._restart, writes)
        self._restart, self._masks, self._staged = self._nobody, {}, {}
        return changed

    def forget_staged(self) -> None:
        """Drop copies of the state that were only read, before the state moves on."""
        self._staged = {}

    def _apply(
        self, term: ResetTerm, layers: list[Layer], take: Callable[[Tensor], Tensor]
    ) -> Tensor:
        rows = take(self._bridge.table(term))
        if layers:
            rows = rows.clone()
        for layer in layers:
            rows[:, layer.columns] = torch.addcmul(
                take(layer.offset), rows[:, layer.columns], take(layer.scale)
            )
        return rows

    def _mark_layer(self, layer: Layer, mask: Tensor) -> None:
        self._mark(layer.term, mask)
        if layer.scales_inertia:
            self._mark(ResetTerm.BODY_INERTIA, mask)

    def _mark(self, term: ResetTerm, mask: Tensor) -> None:
        earlier, mask = self._masks.get(term), mask.bool().contiguous()
        self._masks[term] = mask if earlier is None or earlier is mask else earlier | mask

    def _require(self, term: ResetTerm) -> None:
        backend = self._bridge.backend
        if term not in backend.capabilities.reset_terms:
            raise ConfigError(
                f"the {backend.info.name} backend cannot change {term.value} in each env; "
                "remove the event, or choose another backend"
            )
