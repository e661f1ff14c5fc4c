"""The generated sets, checked through MuJoCo's own reading of the files."""

from collections import Counter

import mujoco
import numpy as np
import pytest

from unilab.tasks.generators import KINDS, generate


def compiled(kind, count, folder):
    paths = generate(kind, count, 0, folder)
    return {path.stem: mujoco.MjModel.from_xml_path(str(path)) for path in paths}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def read_obj(path):
    rows = [line.split() for line in path.read_text().splitlines()]
    vertices = np.array([row[1:] for row in rows if row[0] == "v"], dtype=float)
    return vertices, np.array([row[1:] for row in rows if row[0] == "f"], dtype=int) - 1


@pytest.mark.parametrize("kind", KINDS)
def test_an_item_depends_only_on_seed_and_index(kind, tmp_path):
    for folder, count, seed in [("short", 7, 0), ("long", 12, 0), ("other", 12, 1)]:
        generate(kind, count, seed, tmp_path / folder)
    short, long, other = (contents(tmp_path / name) for name in ("short", "long", "other"))
    assert short.items() < long.items()
    assert len({*long.values(), *other.values()}) == 2 * len(long)


@pytest.mark.parametrize("kind", KINDS)
def test_meshes_are_closed_convex_and_small(kind, tmp_path):
    generate(kind, 120, 0, tmp_path)
    paths = list(tmp_path.glob("*.obj"))
    assert len(paths) >= 120
    for path in paths:
        vertices, faces = read_obj(path)
        edges = Counter((face[k - 1], face[k]) for face in faces.tolist() for k in range(3))
        assert all(count == edges[b, a] == 1 for (a, b), count in edges.items()), path.name
        a, b, c = vertices[faces].transpose(1, 0, 2)
        normals = np.cross(b - a, c - a)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        assert (vertices @ normals.T - (a * normals).sum(axis=1)).max() < 1e-6, path.name
        assert len(vertices) <= 18


def test_tools_come_in_six_families_of_the_stated_sizes(tmp_path):
    tools = compiled("tools", 60, tmp_path / "outils à main")
    assert list(tools)[:7] == [
        *("hammer_0000", "screwdriver_0001", "marker_0002", "spatula_0003"),
        *("eraser_0004", "brush_0005", "hammer_0006"),
    ]
    for name, model in tools.items():
        assert (model.nq, model.ngeom) == (7, 1 if name.startswith("eraser") else 2)
        length, *thickness = 2 * model.site("grasp").size
        assert 0.08 <= length <= 0.22
        assert 0.014 <= min(thickness) <= max(thickness) <= 0.036
        assert 0.005 < model.body("root").mass[0] < 0.5
    assert len({model.geom_friction[0, 0] for model in tools.values()}) == 60


def test_the_grasp_is_on_the_handle_as_near_the_centre_of_mass_as_the_head_allows(tmp_path):
    for name, model in compiled("tools", 36, tmp_path / "set").items():
        handle, _ = read_obj(tmp_path / "set" / f"{name}_handle.obj")
        grasp, wanted = model.site("grasp"), model.body("root").ipos[0]
        if model.ngeom == 2:
            head, _ = read_obj(tmp_path / "set" / f"{name}_head.obj")
            assert np.ptp(head, axis=0).max() <= 0.12
            wanted = min(wanted, head[:, 0].min() - 0.02)
            spec = mujoco.MjSpec.from_file(str(tmp_path / "set" / f"{name}.xml"))
            assert spec.geom("head").density == pytest.approx(5 * spec.geom("handle").density)
        np.testing.assert_allclose(grasp.pos, (wanted, 0, 0), atol=1e-6)
        np.testing.assert_allclose(grasp.size, np.ptp(handle, axis=0) / 2, atol=1e-6)


def test_objects_are_centred_upright_prisms_that_fit_a_hand(tmp_path):
    objects = compiled("objects", 30, tmp_path)
    assert len({name.split("_")[0] for name in objects}) == 5
    for name, model in objects.items():
        vertices, _ = read_obj(tmp_path / f"{name}_prism.obj")
        bottom, top = np.split(vertices, 2)
        np.testing.assert_allclose(bottom * (1, 1, -1), top, atol=1e-9)
        assert 0.07 <= np.linalg.norm(top[:, None] - top, axis=2).max() <= 0.10
        assert 0.05 <= model.body("root").mass[0] <= 0.15
        np.testing.assert_allclose(model.body("root").ipos, 0, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("toys", 1, 0), "tools, objects"), (("tools", 0, 0), "count"), (("tools", 1, -1), "seed")],
)
def test_bad_arguments_are_refused_before_anything_is_written(arguments, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        generate(*arguments, tmp_path / "set")
    assert not (tmp_path / "set").exists()
