from dataclasses import replace

import numpy as np
import pytest

import unisim
from unisim import Reading, ResetPayload, ResetTerm
from unisim._mujoco.backend import MujocoBackend
from unisim.conformance import CHECKS, Harness, randomization, stepping

pytestmark = pytest.mark.contract


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("backend", unisim.backends())
def test_conformance(backend, check, tmp_path, request):
    if "playback" in check.__name__:
        request.getfixturevalue("opengl")
    check(Harness(backend, tmp_path))


@pytest.mark.parametrize(
    "check",
    [check for check in CHECKS if "playback" not in check.__name__],  # which uses no executor
    ids=lambda check: check.__name__,
)
@pytest.mark.parametrize("executor", ["exact", "vector"])
def test_conformance_of_each_executor(executor, check, tmp_path):
    check(Harness("mujoco", tmp_path, {"executor": executor}))


def test_without_its_core_the_mujoco_backend_runs_on_exact_and_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr("mjbatch.vector.library._FOLDER", tmp_path)
    with Harness("mujoco", tmp_path).world() as world:
        world.step()
        assert world.backend.info.executor == "exact"
        assert any("without a C++ compiler" in note for note in world.backend.info.notes)


def does_nothing(patch):
    patch.setattr(MujocoBackend, "step", lambda self, control: None)


def has_stale_poses(patch):
    patch.setattr("unisim._mujoco.backend._CURRENT_AFTER_STEP", set(Reading))


def derives_no_constants(patch):
    patch.setattr("unisim._mujoco.backend.NEED_SET_CONST", {ResetTerm.BODY_COM})


def restarts_everyone(patch):
    commit = MujocoBackend.commit

    def careless(self, payload: ResetPayload):
        commit(self, replace(payload, restart=np.full_like(payload.restart, payload.restart.any())))

    patch.setattr(MujocoBackend, "commit", careless)


def hides_divergence(patch):
    patch.setattr("mjbatch.RoutedBatch._collect_faults", lambda *_: None)


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        (does_nothing, stepping.check_a_ball_falls_as_worked_by_hand),
        (has_stale_poses, stepping.check_poses_and_velocities_are_of_the_present_state),
        (derives_no_constants, randomization.check_each_model_term_acts_like_a_fresh_model),
        (restarts_everyone, stepping.check_a_commit_touches_only_its_envs),
        (hides_divergence, stepping.check_divergence_is_flagged_and_contained),
    ],
    ids=lambda function: function.__name__,
)
def test_the_suite_catches_a_faulty_backend(fault, check, monkeypatch, tmp_path):
    fault(monkeypatch)
    with pytest.raises(AssertionError):
        check(Harness("mujoco", tmp_path))
