"""Events: the one way to set state and to randomize. A term takes the env and a mask of envs.

`startup` events run once, `reset` events at the start of every episode, and `interval` events on a
timer of each env's own. They run in the order of the config, and only stage their writes.
"""

from collections.abc import Mapping

from torch import Tensor

from unilab.base.env_config import EventCfg
from unilab.base.parameters import blaming
from unilab.managers.env import Env
from unilab.managers.term import Manager, TermSpec, read_only
from unilab.managers.timer import Timer


class EventManager(Manager[EventCfg]):
    def __init__(self, env: Env, specs: Mapping[str, TermSpec[EventCfg]]) -> None:
        super().__init__(env, specs)
        self._at_reset = [self.terms[name] for name, s in specs.items() if s.cfg.mode == "reset"]
        self._timed = [
            (self.terms[name], Timer(env, spec.key, spec.cfg.interval_s))
            for name, spec in specs.items()
            if spec.cfg.interval_s is not None
        ]

    def at_startup(self, everyone: Tensor) -> None:
        """Run the start-up events, and the others on no env, which finds their mistakes now."""
        fix = "set state with write_joint_state, write_root_pose or add_root_velocity"
        for name, spec in self.specs.items():
            with blaming(spec.key), read_only(self.env.bridge.tensors(), fix):
                self.terms[name](self.env, everyone if spec.cfg.mode == "startup" else ~everyone)

    def at_reset(self, mask: Tensor) -> None:
        for term in self._at_reset:
            term(self.env, mask)
        for _, timer in self._timed:
            timer.restart(mask)

    def at_intervals(self) -> None:
        for term, timer in self._timed:
            if (due := timer.tick()) is not None:
                term(self.env, due)
