"""The random models, and their states under `mj_step`."""

import functools
import hashlib
import os
import runpy
from pathlib import Path

import mujoco
import numpy as np
import pytest

from mjbatch import Batch
from mjbatch.vector.library import BUILD_VARIABLE, runnable_builds

STATE = (
    *("qpos", "qvel", "act", "ctrl", "qacc_warmstart", "qfrc_applied", "xfrc_applied"),
    *("mocap_pos", "mocap_quat"),
)
HERE = Path(__file__).parent
random_model = runpy.run_path(str(HERE / "random_models.py"))["random_model"]


def pytest_generate_tests(metafunc):
    """Tests that ask for `build` run on each build that this CPU can run, or on the forced one."""
    if "build" in metafunc.fixturenames:
        forced = os.environ.get(BUILD_VARIABLE)
        builds = [forced] if forced else runnable_builds() or ["baseline"]
        metafunc.parametrize("build", builds, indirect=True)


@pytest.fixture
def build(request, monkeypatch):
    monkeypatch.setenv(BUILD_VARIABLE, request.param)


def kept(draw, *key):
    """Arrays that take MuJoCo seconds to make. Later processes find them on disk."""
    sources = [(HERE / name).read_bytes() for name in ("conftest.py", "random_models.py")]
    digest = hashlib.sha256(repr((key, sources, mujoco.__version__, np.__version__)).encode())
    path = HERE / "__pycache__/states" / f"{digest.hexdigest()}.npz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(scratch := path.with_suffix(f".{os.getpid()}.npz"), **draw())
        scratch.replace(path)
    with np.load(path) as arrays:
        return dict(arrays)


class Worlds:
    """Makes models and states, and runs states on either executor."""

    def model(self, seed, obstacle=None):
        return random_model(seed, obstacle)

    @functools.cache  # noqa: B019 (there is one, for the whole session)
    def sample(self, seed, obstacle=None):
        """A model and 101 of its states. Change neither."""
        model = self.model(seed, obstacle)
        return model, kept(lambda: self.states(model, 101), seed, obstacle)

    def states(self, model, count, seed=0):
        """From 0.04 s to 0.8 s into a fall under random forces; exact in float32.

        A world that MuJoCo itself cannot keep stable starts again.
        """
        rng = np.random.default_rng(seed)
        batch = Batch(model, count, "exact", num_threads=1)
        batch.bind("qvel")[:] = rng.normal(size=(count, model.nv))
        batch.bind("qfrc_applied")[::2] = rng.normal(0, 0.3, model.nv)
        batch.bind("xfrc_applied")[::3, 1::2] = rng.normal(0, 0.3, 6)
        for start in range(10):
            batch.bind("ctrl")[:] = rng.uniform(-1, 1, (count, model.nu))
            batch.bind("mocap_pos")[:] += rng.normal(0, 0.002, (count, model.nmocap, 3))
            batch.bind("mocap_quat")[:] += rng.normal(0, 0.01, (count, model.nmocap, 4))
            batch.step(np.arange(count) % 10 >= start, nstep=20)
            batch.reset((batch.faults != 0) | (np.abs(batch.bind("qvel")).max(axis=1) > 100))
        return {name: batch.bind(name).astype(np.float32) for name in STATE}

    def batch(self, model, states, executor="vector", num_threads=1, bind=(), rows=None):
        batch = Batch(model, len(states["qpos"]), executor, num_threads, rows=rows)
        for name, values in states.items():
            batch.bind(name)[:] = values
        for name in bind:
            batch.bind(name)
        return batch

    def both(self, model, states, bind=()):
        return [self.batch(model, states, executor, bind=bind) for executor in ("vector", "exact")]

    def errors(self, batches, field):
        """For each world, the largest difference between two batches."""
        one, two = (batch.bind(field) for batch in batches)
        return np.abs(one - two).reshape(len(one), -1).max(axis=1)

    def assert_close(self, errors):
        """The accuracy that is promised of `qvel` after 4 steps."""
        median, most = np.quantile(errors, [0.5, 0.99])
        assert median <= 1e-4 and most <= 1e-3, (median, most)

    def assert_follows(self, batches):
        for batch in batches:
            batch.step(nstep=4)
            assert not batch.faults.any()
        self.assert_close(self.errors(batches, "qvel"))


@pytest.fixture(scope="session")
def worlds():
    return Worlds()
