import sys
from dataclasses import replace

import mujoco
import pytest

from unisim import MeshOptions, import_meshes
from unisim._formats.bare_mesh import mesh_spec
from unisim.errors import SourceError


@pytest.fixture
def brick(extruded_obj, tmp_path):
    path = tmp_path / "brique & 'à' bord.obj"
    path.write_text(extruded_obj([(0, 0), (0.04, 0), (0.04, 0.02), (0, 0.02)], 0.1))
    return path


@pytest.fixture
def channel(channel_obj, tmp_path):
    (tmp_path / "channel.obj").write_text(channel_obj)
    return tmp_path / "channel.obj"


@pytest.fixture
def run(tmp_path):
    def run(*sources, scale=1.0, density=500.0, **options):
        out, cache = tmp_path / "out", tmp_path / "cache"
        return import_meshes(
            sources, out, cache, MeshOptions(scale=scale, density=density), **options
        )

    return run


def height_of_a_dropped_ball(spec):
    """Above the channel's underside, which is 2.83 cm below its centre of mass."""
    spec.delete(spec.joint("root"))
    ball = spec.worldbody.add_body(pos=(0, 0, 0.1))
    ball.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=(0, 0, 1))
    ball.add_geom(size=(0.02, 0, 0))
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 400)
    return 0.1 + data.qpos[0] + 0.0283


def test_an_imported_channel_holds_a_ball_that_its_hull_keeps_out(run, channel, capfd):
    pytest.importorskip("coacd", reason="needs the extra 'decompose'")
    (result,) = run(channel)
    assert capfd.readouterr() == ("", "")
    assert 3 <= result.parts <= 8
    spec = mujoco.MjSpec.from_file(str(result.path))
    assert spec.compile().body("root").mass[0] == pytest.approx(result.mass_kg)
    assert result.mass_kg == pytest.approx(500 * 192e-6)
    assert height_of_a_dropped_ball(spec) == pytest.approx(0.03, abs=0.004)
    assert height_of_a_dropped_ball(mesh_spec(channel, 1, 500, [])) == pytest.approx(0.1, abs=0.002)


def test_decompositions_repeat_and_are_cached_by_content(run, channel, tmp_path, monkeypatch):
    pytest.importorskip("coacd", reason="needs the extra 'decompose'")
    (first,) = run(channel)
    written = first.path.read_bytes()
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:100])
    assert run(channel) == [first]
    assert (first.cached, first.path.read_bytes()) == (False, written)

    monkeypatch.setitem(sys.modules, "coacd", None)
    assert run(channel) == [replace(first, cached=True)]
    assert first.path.read_bytes() == written
    renamed = channel.rename(tmp_path / "gutter.obj")
    assert run(renamed, density=1000)[0].mass_kg == pytest.approx(2 * first.mass_kg)
    for change in ({"scale": 2}, {"threshold": 0.1}):
        with pytest.raises(SourceError, match="needs CoACD"):
            run(renamed, **change)


def test_only_a_concave_mesh_needs_the_extra(run, brick, channel, monkeypatch):
    monkeypatch.setitem(sys.modules, "coacd", None)
    done = []
    with pytest.raises(SourceError, match=r'channel\.obj .* pip install "\.\[decompose\]"'):
        run(brick, channel, on_imported=done.append)
    (result,) = done
    assert (result.name, result.parts) == (brick.stem, 1)
    assert result.size_m == pytest.approx((0.1, 0.04, 0.02))
    assert list(result.path.parent.iterdir()) == [result.path]
    assert mujoco.MjModel.from_xml_path(str(result.path)).body_mass[1] == pytest.approx(0.04)


def test_a_users_file_or_edit_is_never_overwritten(run, brick):
    (result,) = run(brick)
    edited = result.path.read_bytes().replace(b"<geom ", b'<geom friction="2" ')
    for content in (edited, b"<mujoco/>"):
        result.path.write_bytes(content)
        with pytest.raises(SourceError, match="is kept"):
            run(brick)
        assert result.path.read_bytes() == content


def test_sources_of_one_name_are_refused_before_anything_is_written(run, brick, tmp_path):
    with pytest.raises(SourceError, match="rename one"):
        run(brick, tmp_path / "elsewhere" / f"{brick.stem.upper()}.stl")
    assert not (tmp_path / "out").exists()


def test_an_output_folder_that_is_a_file_is_refused(run, brick, tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(SourceError, match="cannot write"):
        run(brick)
