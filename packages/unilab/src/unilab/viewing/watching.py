"""Plays a stage in the browser viewer, at the pace of the clock, and obeys its controls."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from unilab.viewing.stages import Stage
from unisim import Slider, Viewer

_MAX_LAG_S = 0.1
"""A machine that falls further behind plays in slow motion, and keeps the page alive."""
_FRAME_S = 1 / 60

_log = logging.getLogger("unilab")


class Player:
    def __init__(self, stage: Stage, viewer: Viewer) -> None:
        self.stage, self.viewer = stage, viewer
        self._sliders = {
            name: [Slider(f"{name} {axis}", *limits) for axis, limits in term.limits.items()]
            for name, term in stage.env.commands.terms.items()
            if term.limits
        }
        viewer.controls.sliders = [s for of in self._sliders.values() for s in of if s.low < s.high]
        self._owed_s = 0.0
        self._steer()

    def play(self) -> None:
        """Until interrupted."""
        last = time.monotonic()
        while True:
            time.sleep(max(0.0, last + _FRAME_S - time.monotonic()))
            now = time.monotonic()
            self.advance(min(now - last, _MAX_LAG_S))
            last = now

    def advance(self, seconds: float) -> None:
        """One frame: obey the controls, simulate `seconds` more unless paused, and show it."""
        env, controls = self.stage.env, self.viewer.controls
        self._steer()
        if controls.reset:
            controls.reset = False
            self.stage.reset()
        self._owed_s += 0 if controls.paused else seconds
        while self._owed_s >= env.step_dt:
            self._owed_s -= env.step_dt
            self.stage.step()
        controls.status = f"{int(env.episode_step[0]) * env.step_dt:.1f} s"
        controls.pictures = self.stage.pictures()
        self.viewer.show(*self.stage.pose())

    def _steer(self) -> None:
        """The sliders hold every env's command, or else they show the first env's."""
        commands, held = self.stage.env.commands, {}
        for name, sliders in self._sliders.items():
            if self.viewer.controls.steering:
                held[name] = torch.tensor([s.value for s in sliders], device=self.stage.env.device)
            else:
                for slider, value in zip(sliders, commands[name].value[0].tolist(), strict=True):
                    slider.value = value
        commands.hold(held)


@contextmanager
def open_player(
    stage: Stage, port: int | None = None, public: bool = False, open_browser: bool = False
) -> Iterator[Player]:
    plan, title = stage.env.plan, stage.cfg.task
    with Viewer(
        plan, stage.camera, title=title, port=port, public=public, open_browser=open_browser
    ) as viewer:
        for note in viewer.notes:
            _log.warning(note)
        if public:
            _log.warning(
                "anyone who can reach this machine can watch and steer, without a password"
            )
        yield Player(stage, viewer)
