"""Kernels are compiled for each model and number of worlds, so these tests stay close to the
conformance suite's scenes. Those that need other kernels are marked slow."""

import numpy as np
import pytest

from unisim import Frame, create_backend
from unisim.conformance import Harness

EXACT = {"executor": "exact"}


@pytest.fixture(autouse=True)
def wp():
    pytest.importorskip("mujoco_warp")
    return pytest.importorskip("warp")


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.cuda)])
def device(request):
    return request.param


class OnTheHost:
    """A backend on a GPU, with a copy of its frame where the conformance suite can read it."""

    def __init__(self, backend):
        self._backend = backend

    def __getattr__(self, name):
        member = getattr(self._backend, name)
        if name not in ("step", "commit", "restore"):
            return member

        def call(argument):
            member(argument)
            self._copy[:] = self._source.numpy()

        return call

    def watch(self, readings):
        frame = self._backend.watch(readings)
        self._source, self._copy = frame.data, frame.data.numpy()
        return Frame(self._copy, frame.shapes)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._backend.close()


@pytest.fixture
def warp(device, tmp_path, monkeypatch):
    """warp(**options) -> the conformance suite's harness, for mjwarp on `device`"""

    def create(name, plan, options):
        if name != "mjwarp" or device == "cpu":
            return create_backend(name, plan, options)
        return OnTheHost(create_backend(name, plan, {**options, "deterministic": True}, device))

    monkeypatch.setattr("unisim.conformance.harness.create_backend", create)
    numbers = iter(range(100))

    def make(**options):
        (folder := tmp_path / str(next(numbers))).mkdir()
        return Harness("mjwarp", folder, options)

    return make


@pytest.fixture
def on_both(warp, tmp_path):
    """on_both(plan, run) -> what `run(world)` gives on the exact executor, and on mjwarp"""

    def run_on_both(plan, run):
        results = []
        for harness in (Harness("mujoco", tmp_path, EXACT), warp()):
            with harness.world(plan) as world:
                results.append(np.array(run(world)))
        return results

    return run_on_both
