"""What the adapter asks of Warp: graphs, no allocations, no reads, and nothing a GPU forbids."""

import logging
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from unisim import Reading, ResetPayload, ResetTerm, SimError, Write, create_backend
from unisim.conformance import CHECKS, Harness, randomization, stepping
from unisim.conformance.harness import assert_near, throw

WAITS = ("synchronize", "synchronize_device", "synchronize_stream", "synchronize_event")


@pytest.fixture
def counting(wp):
    """`with counting() as calls`. "__init__" is any new array, be it only a view."""

    @contextmanager
    def count():
        calls = Counter()

        def counted(name, original):
            def call(*args, **kwargs):
                calls[name] += 1
                return original(*args, **kwargs)

            return call

        with ExitStack() as stack:
            for owner, names in (
                (wp, ("capture_launch", "launch", "launch_tiled", "copy", *WAITS)),
                (wp.array, ("__init__", "_init_new", "_init_from_data", "numpy")),
            ):
                for name in names:
                    spy = counted(name, getattr(owner, name))
                    stack.enter_context(mock.patch.object(owner, name, spy))
            yield calls

    return count


@pytest.fixture
def build(device, tmp_path):
    with ExitStack() as stack:
        plan = Harness("mjwarp", tmp_path).plan()
        yield lambda **options: stack.enter_context(create_backend("mjwarp", plan, options, device))


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """The graphs that a GPU gets, which have no branch around MuJoCo Warp's calls."""
    monkeypatch.setattr("unisim._mjwarp.device.can_skip", lambda device: False)


def every_term(wp, backend, device):
    mask = wp.array([False, True, False], dtype=bool, device=device)
    rows = {term: np.repeat(backend.get_reset_term_default(term), 3, 0) for term in ResetTerm}
    writes = {t: Write(mask, wp.array(r, dtype=float, device=device)) for t, r in rows.items()}
    return ResetPayload(mask, writes)


def on_host(frame):
    return frame.unpack(frame.data if isinstance(frame.data, np.ndarray) else frame.data.numpy())


def test_a_warm_step_is_one_graph_launch_with_no_new_array_and_no_read(build, counting, wp, device):
    backend, control = build(), wp.zeros((3, 2), device=device)
    frame = backend.watch(list(Reading))
    with counting() as cold:
        backend.step(control)
    assert cold["launch"] > 100 and cold["_init_new"] and cold["numpy"]
    with counting() as calls:
        for _ in range(9):
            backend.step(control)
    assert calls == {"capture_launch": 9, "copy": 9}  # the copy is of the control, on the device
    fall = on_host(frame)[Reading.QVEL][:, backend.layout.entities["ball"].root_dof + 2]
    assert fall == pytest.approx([-9.81 * 10 * 0.02] * 3, abs=1e-4)


@pytest.mark.parametrize(("options", "interval"), [({}, 50), ({"overflow_interval": 7}, 7)])
def test_overflow_is_read_on_the_stated_interval(options, interval, build, counting, wp, device):
    backend, control, reads = build(**options), wp.zeros((3, 2), device=device), []
    for step in range(2 * interval + 1):
        with counting() as calls:
            backend.step(control)
        reads += [step] * calls["numpy"]
    assert reads == [0, interval, 2 * interval]


def test_a_warm_commit_allocates_nothing_and_reads_nothing(build, counting, wp, device):
    backend = build()
    backend.watch(list(Reading))
    backend.commit(payload := every_term(wp, backend, device))
    with counting() as calls:
        backend.commit(payload)
    assert calls["capture_launch"] == 2
    assert not {"_init_new", "_init_from_data", "numpy", *WAITS} & set(calls)


def test_captures_do_nothing_that_a_gpu_forbids(build, counting, wp, device, as_on_a_gpu):
    """A CPU lets a capture read an array, or fill one from the host, or allocate in a branch."""
    from unisim._mjwarp import backend as adapter

    capture, loop, captured, in_loops = adapter.capture, wp.capture_while, [], []

    def watched(function, record):
        def call(*args, **kwargs):
            with counting() as calls:
                record.append(calls)
                return function(*args, **kwargs)

        return call

    backend = build()
    backend.watch(list(Reading))
    with (
        mock.patch.object(adapter, "capture", watched(capture, captured)),
        mock.patch.object(wp, "capture_while", watched(loop, in_loops)),
        mock.patch.object(wp, "capture_if", watched(wp.capture_if, in_loops)),
    ):
        backend.step(wp.zeros((3, 2), device=device))
        backend.commit(payload := every_term(wp, backend, device))
        backend.commit(ResetPayload(payload.restart))
    assert len(captured) == 4 and all(calls["launch"] for calls in captured)
    assert not {"_init_from_data", "numpy", *WAITS} & set().union(*captured)
    assert not any(calls["_init_new"] for calls in in_loops)


QUICK = (
    stepping.check_a_commit_touches_only_its_envs,
    randomization.check_a_wrench_lasts_until_the_restart,
)


@pytest.mark.parametrize(
    "check",
    [pytest.param(check, marks=() if check in QUICK else pytest.mark.slow) for check in CHECKS],
    ids=lambda check: check.__name__,
)
def test_the_graphs_of_a_gpu_conform(check, warp, as_on_a_gpu, device, request):
    if "playback" in check.__name__:
        request.getfixturevalue("opengl")
    check(warp())


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (np.zeros((2, 2), np.float32), r"shape \(3, 2\).*not float32 of shape \(2, 2\)"),
        (np.zeros((3, 2)), "must be float32.*not float64"),
    ],
)
def test_an_array_that_a_kernel_would_misread_is_refused(wrong, message, build, wp, device):
    with pytest.raises(ValueError, match=f"the control .*{message}"):
        build().step(wp.from_numpy(wrong, device=device))


def test_a_strided_control_is_read_afresh_at_each_step(build, wp, device):
    backend, wide = build(), wp.zeros((3, 4), device=device)
    frame, control = backend.watch([Reading.ACTUATOR_FORCE]), wide[:, ::2]
    for torques in ([0.1, 0.2, 0.3], [-0.3, 0.0, 0.5]):
        wide.assign(np.array([[torque, 9, 0, 9] for torque in torques], np.float32))
        backend.step(control)
        assert on_host(frame)[Reading.ACTUATOR_FORCE][:, 0] == pytest.approx(torques)


@pytest.mark.parametrize(
    ("driver", "pools", "blocking", "message"),
    [
        (False, True, True, "CUDA 12.4"),
        (True, False, True, "memory pools"),
        (True, True, False, "not ordered against the default stream"),
    ],
)
def test_a_gpu_that_cannot_run_the_graphs_is_refused(driver, pools, blocking, message, wp):
    from unisim._mjwarp.device import require_graphs

    stream = SimpleNamespace(is_blocking=blocking)
    gpu = SimpleNamespace(alias="cuda:0", is_mempool_enabled=pools, stream=stream)
    with (
        mock.patch.object(wp, "is_conditional_graph_supported", lambda: driver),
        pytest.raises(SimError, match=message),
    ):
        require_graphs(gpu)


def test_the_user_is_told_once_and_only_if_kernels_compile(wp, tmp_path, monkeypatch, caplog):
    from unisim._mjwarp import device

    device.open_device("cpu")
    monkeypatch.setattr(wp.config, "kernel_cache_dir", str(cache := tmp_path / "kernels"))
    monkeypatch.setattr(device, "_told_of_compiles", told := Event())
    with device.telling_of_compiles():
        time.sleep(0.3)
    assert not caplog.records
    for module in ("first", "second"):
        with device.telling_of_compiles():
            Path(cache, module).mkdir(parents=True)
            assert told.wait(30)
    (record,) = caplog.records
    assert record.levelno >= logging.lastResort.level
    assert "compiling kernels" in record.message and str(cache) in record.message


@pytest.mark.slow
def test_a_fixed_order_of_sums_repeats_exactly_and_changes_no_physics(warp):
    ends = []
    for deterministic in (True, True, False):
        with warp(deterministic=deterministic).world() as world:
            assert not deterministic or world.backend._groups[0].model.opt.deterministic
            ends.append(throw(world))
    assert_near(ends[0], ends[1], 0, "the same again")
    assert_near(ends[0], ends[2], 1e-4, "against any order")
