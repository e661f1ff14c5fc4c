"""P11: the support matrix is generated from declared capabilities, and is not stale."""

import importlib.util
from dataclasses import replace
from pathlib import Path

import pytest

from unisim import DomainRandomizationCapabilities, find_backend

pytestmark = pytest.mark.contract

SCRIPT = Path(__file__).parents[4] / "tools" / "support_matrix.py"


@pytest.fixture
def matrix():
    if not SCRIPT.exists():
        pytest.skip("needs the whole repository")
    spec = importlib.util.spec_from_file_location("support_matrix", SCRIPT)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_p11_the_page_is_fresh(matrix):
    assert matrix.main(["--check"]) == 0


def test_p11_a_stale_page_fails_until_it_is_written_again(matrix, write, monkeypatch, capsys):
    stale = matrix.PAGE.read_text().replace("opt-in", "`cpu`")
    monkeypatch.setattr(matrix, "PAGE", write("page.md", stale))
    assert matrix.main(["--check"]) == 1 and "stale" in capsys.readouterr().err
    assert matrix.main([]) == 0 and matrix.main(["--check"]) == 0


def test_p11_a_host_bridge_lists_both_carriers_but_a_capability_is_no_permission(matrix):
    page = matrix.PAGE.read_text()
    assert "| `HOST_BRIDGE` | `cpu`, `cuda` | yes |" in page
    assert "A capability is not a permission" in page
    assert "| `mujoco` | `cuda`, NVIDIA | `cuda` | opt-in | `cuda` |" in page
    assert "| `mujoco` | `cuda`, ROCm | `cuda` | `cpu` | `cuda` |" in page
    assert "| `mjwarp` | `cuda`, NVIDIA | `cuda` | refused | `cuda` |" in page
    assert "| `mjwarp` | `cuda`, ROCm | refused | refused | refused |" in page


def test_p11_the_rows_follow_the_declarations(matrix):
    modest = DomainRandomizationCapabilities()
    page = matrix.render([replace(find_backend("mujoco"), carriers=("cpu",), capabilities=modest)])
    assert "| `HOST_BRIDGE` | `cpu` | no |" in page
    assert "| `qpos` | yes |" in page and "| `body_mass` | no |" in page
    assert "| `cuda`, NVIDIA | refused | opt-in | refused |" in page
