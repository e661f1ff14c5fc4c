"""One brick, saved in the many ways that exporters save it, and files that must be refused."""

import itertools
import struct

import numpy as np
import pytest

from unisim._formats import mesh_files
from unisim._formats.bare_mesh import mesh_spec
from unisim.errors import SourceError

SIZE = np.array([0.1, 0.04, 0.02])
CORNERS = np.array(list(itertools.product((0, 1), repeat=3))) * SIZE
QUADS = np.array(
    [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
)
TRIANGLES = np.concatenate([QUADS[:, :3], QUADS[:, [0, 2, 3]]])
MASS = 500 * SIZE.prod()


def obj(vertices=CORNERS, faces=QUADS, first=1, corner="{}"):
    lines = [f"v {x} {y} {z}\n" for x, y, z in vertices]
    lines += [f"f {' '.join(corner.format(i + first) for i in face)}\n" for face in faces]
    return "".join(lines)


def binary_stl(vertices=CORNERS, faces=TRIANGLES, header=b""):
    records = [struct.pack("<12fH", 0, 0, 0, *vertices[face].ravel(), 0) for face in faces]
    return header.ljust(80) + struct.pack("<I", len(faces)) + b"".join(records)


def ascii_stl(faces=TRIANGLES):
    loops = ["".join(f"  vertex {x:e} {y:e} {z:e}\n" for x, y, z in CORNERS[f]) for f in faces]
    facets = [f"facet normal 0 0 0\n outer loop\n{loop} endloop\nendfacet\n" for loop in loops]
    return f"solid vertex holder\n{''.join(facets)}endsolid vertex holder\n"


def load(folder, name, content, scale=1.0, density=500.0, notes=None):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return mesh_spec(path, scale, density, [] if notes is None else notes)


BRICKS = {
    "quads.obj": obj(),
    "texture and normal indices.obj": obj(corner="{}/1/1") + "vt 0 0\nvn 0 0 1\n",
    "negative indices.obj": obj(first=-8),
    "missing material.obj": "mtllib gone.mtl\nusemtl steel\ns off\n" + obj(),
    "pièce 零件.OBJ": "\ufeff" + obj().replace("\n", "\r\n"),
    "utf-16.obj": obj().encode("utf-16"),
    "latin-1.obj": "# pièce\n".encode("latin-1") + obj().encode(),
    "tabs and comments.obj": obj().replace(" ", "\t").replace("\n", " # note\n"),
    "continued lines.obj": obj().replace("f ", "f \\\n"),
    "far away.obj": obj(CORNERS + 5000),
    "stray vertex.obj": obj() + "v 900 900 900\n",
    "inside out.obj": obj(faces=QUADS[:, ::-1]),
    "mixed winding.obj": obj(faces=[*QUADS[:3, ::-1], *QUADS[3:]]),
    "open.obj": obj(faces=QUADS[1:]),
    "open at both ends.obj": obj(faces=QUADS[2:]),
    "repeated faces.obj": obj(faces=[*QUADS, *QUADS[:2]]),
    "two-sided.obj": obj(faces=[*TRIANGLES, *TRIANGLES[:, ::-1]]),
    "a group per face.obj": "".join("g side\n" + obj(CORNERS[q], [range(4)], -4) for q in QUADS),
    "binary.STL": binary_stl(),
    "solid header.stl": binary_stl(header=b"solid brick"),
    "padded.stl": binary_stl() + b"\r\n",
    "ascii.stl": ascii_stl(),
    "upper case.stl": "\ufeff" + ascii_stl().upper().replace("\n", "\r\n"),
    "two solids.stl": ascii_stl(TRIANGLES[:5]) + ascii_stl(TRIANGLES[5:]),
}


@pytest.mark.parametrize("name", BRICKS)
def test_every_form_gives_the_same_centred_brick(name, tmp_path):
    spec = load(tmp_path, name, BRICKS[name], notes=(notes := []))
    model = spec.compile()
    root = model.body("root")
    assert (model.nbody, model.nq, len(notes)) == (2, 7, name.startswith("open"))
    assert root.mass[0] == pytest.approx(MASS, rel=1e-5)
    inertia = MASS / 12 * (SIZE @ SIZE - SIZE**2)
    np.testing.assert_allclose(sorted(root.inertia), inertia, rtol=1e-5)
    np.testing.assert_allclose([root.ipos, model.geom_pos[0]], 0, atol=1e-7)
    np.testing.assert_allclose(sorted(2 * model.geom_size[0]), sorted(SIZE), rtol=1e-5)


@pytest.mark.parametrize(
    ("second", "faces", "masses"),
    [
        (CORNERS + 0.2, QUADS, 2),
        (CORNERS + 0.2, QUADS[:, ::-1], 2),
        (CORNERS + SIZE * (1, 0, 0), QUADS, 2),
        (CORNERS + SIZE * (1, 1, 0), QUADS, 2),
        (CORNERS / 2 + SIZE / 4, QUADS[:, ::-1], 7 / 8),
    ],
    ids=["apart", "mirrored", "sharing a face", "sharing an edge", "cavity"],
)
def test_every_object_in_a_file_counts(second, faces, masses, tmp_path):
    spec = load(tmp_path, "two.obj", f"o a\n{obj()}o b\n{obj(second, faces, first=9)}")
    assert spec.compile().body("root").mass[0] == pytest.approx(masses * MASS)


def test_a_concave_mesh_has_its_true_mass_and_is_marked(channel_obj, tmp_path):
    spec = load(tmp_path, "channel.obj", channel_obj, notes=(notes := []))
    assert spec.compile().body("root").mass[0] == pytest.approx(500 * 192e-6)
    assert len(notes) == 1 and "concave" in notes[0]


@pytest.mark.parametrize("kept", [0.5, 0.8, 0.95])
def test_a_file_that_is_cut_off_at_a_lines_end_is_said_to_be(kept, extruded_obj, tmp_path):
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    lines = extruded_obj(0.02 * np.stack([np.cos(angles), np.sin(angles)], 1), 0.1).splitlines(True)
    load(tmp_path, "cut.obj", "".join(lines[: 80 + int(kept * 40)]), notes=(notes := []))
    assert len(notes) == 1 and "cut off" in notes[0]


def test_triangles_of_a_concave_polygon_do_not_cover_its_notch(channel_obj, tmp_path):
    dart = obj([(0, 0, 0), (2, 1, 0), (0, 2, 0), (1, 1, 0)], [range(4)])
    for text, area in [(channel_obj, 2 * 24e-4 + 0.5 * 0.08), (dart, 1.0)]:
        (tmp_path / "part.obj").write_text(text)
        a, b, c = mesh_files.read_mesh(tmp_path / "part.obj").corners.transpose(1, 0, 2)
        assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2 == pytest.approx(area)


def test_millimetres_are_refused_with_a_scale_that_works(tmp_path):
    with pytest.raises(SourceError, match=r"100 m long.*millimetres: set mesh\.scale to 0\.001"):
        load(tmp_path, "mm.obj", obj(CORNERS * 1000))
    spec = load(tmp_path, "mm.obj", obj(CORNERS * 1000), scale=0.001)
    assert spec.compile().body("root").mass[0] == pytest.approx(MASS)
    with pytest.raises(SourceError, match=r"set mesh\.scale to 1,"):
        load(tmp_path, "m.obj", obj(), scale=0.001)


BROKEN = {
    "empty.obj": ("", "no faces"),
    "empty.stl": ("", "no faces"),
    "no triangles.stl": (binary_stl(faces=[]), "no faces"),
    "points.obj": (obj(faces=[]), "no faces"),
    "flat.obj": (obj(CORNERS * (1, 1, 0)), "is flat"),
    "tilted sheet.stl": (binary_stl(faces=[[0, 1, 7], [0, 7, 6]]), "is flat"),
    "point.obj": (obj(CORNERS * 0), "single point"),
    "nan.obj": (obj().replace("0.04", "nan", 1), "NaN"),
    "nan.stl": (binary_stl(CORNERS * (1, 1, np.nan)), "NaN"),
    "decimal commas.obj": (obj().replace(".", ","), "decimal points"),
    "index too high.obj": (obj(first=2), "not among its 8"),
    "index zero.obj": (obj(first=0), "not among its 8"),
    "cut.obj": (obj()[:-5], "three or more"),
    "cut binary.stl": (binary_stl(header=b"solid")[:-20], "cut short"),
    "cut ascii.stl": (ascii_stl().rpartition("facet normal")[0], "cut short"),
    "web page.stl": ("<html>Not found</html>", "not an STL"),
    "brick.step": (obj(), "not an .obj or .stl"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_by_name(name, tmp_path):
    content, message = BROKEN[name]
    with pytest.raises(SourceError, match=message) as refusal:
        load(tmp_path, name, content)
    assert name in str(refusal.value)


def test_a_missing_file_and_bad_settings_are_refused(tmp_path):
    with pytest.raises(SourceError, match="no mesh file"):
        mesh_spec(tmp_path / "gone.stl", 1, 500, [])
    for key, value in itertools.product(("scale", "density"), (0, -1, np.nan)):
        with pytest.raises(SourceError, match=f"mesh.{key} is"):
            load(tmp_path, "brick.obj", obj(), **{key: value})


@pytest.mark.parametrize("name", ["quads.obj", "binary.STL", "ascii.stl"])
@pytest.mark.parametrize("limit", ["MAX_TRIANGLES", "MAX_BYTES"])
def test_a_file_past_a_limit_is_refused(name, limit, tmp_path, monkeypatch):
    monkeypatch.setattr(mesh_files, limit, 11)
    with pytest.raises(SourceError, match=r"limit of .* coarser"):
        load(tmp_path, name, BRICKS[name])
