"""Fixtures for the tests of all three packages."""

import ctypes.util
import gc
import os
import sys
from pathlib import Path

import pytest

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or onnxruntime reports to its makers

ROBOTS = os.environ.get("UNILAB_TEST_ROBOTS") and Path(os.environ["UNILAB_TEST_ROBOTS"]).resolve()

gc.set_threshold(100_000)  # as the command does


def pytest_collection_finish():
    """The libraries' million objects are no garbage, so no collection need look at them again."""
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs an NVIDIA GPU and a CUDA build of torch")


@pytest.fixture(scope="session")
def robots():
    """The folder of vendors' own robot files; CONTRIBUTING.md lists them."""
    if not ROBOTS:
        pytest.skip("set UNILAB_TEST_ROBOTS to the folder of vendors' robot files")
    return ROBOTS


@pytest.fixture(scope="session")
def opengl():
    if sys.platform == "linux" and not any(map(ctypes.util.find_library, ["OSMesa", "EGL"])):
        pytest.skip("drawing needs OSMesa or EGL (apt-get install libosmesa6)")


@pytest.fixture(autouse=True)
def own_user_code():
    """What one test has entered of a task's or a run's modules is not the next one's."""
    yield
    if (user_code := sys.modules.get("unilab.base.user_code")) is not None:
        user_code.state = type(user_code.state)()


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNILAB_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
