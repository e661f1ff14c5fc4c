"""MJCF files with their meshes and includes, as CAD programs, Git and Windows leave them."""

import subprocess
import sys

import numpy as np
import pytest

from unisim import (
    EntityPlan,
    FixedVariantPlan,
    ResetTerm,
    ScenePlan,
    SourceError,
    bundle_sources,
    inspect_model,
)
from unisim._scene.compiled import compile_scene

CORNERS = [(0, 0, 0), (0.15, 0, 0), (0, 0.03, 0), (0, 0, 0.02)]  # 15 cm³
FACES = [(1, 3, 2), (1, 2, 4), (1, 4, 3), (2, 3, 4)]
OBJ = "".join(f"v {x} {y} {z}\n" for x, y, z in CORNERS) + "".join(
    f"f {a} {b} {c}\n" for a, b, c in FACES
)
FACET = "facet normal 0 0 0\nouter loop\n" + "vertex {} {} {}\n" * 3 + "endloop\nendfacet\n"
STL = "solid w\n{}endsolid w\n".format(
    "".join(FACET.format(*(x for i in face for x in CORNERS[i - 1])) for face in FACES)
)
MODEL = """<mujoco><compiler meshdir="meshes"/><asset><mesh file="{}" scale="{scale}"/></asset>
<worldbody><body><freejoint/><geom type="mesh" mesh="w"/></body></worldbody></mujoco>"""


@pytest.fixture
def tool(tmp_path):
    """tool(the mesh's file name, its content) -> the scene of a catalog of that one tool"""

    def build(name, content, encoding="utf-8", called=None, scale="1 1 1"):
        (tmp_path / "meshes").mkdir(exist_ok=True)
        (tmp_path / "meshes" / name).write_text(content, encoding)
        (path := tmp_path / "tool.xml").write_text(MODEL.format(called or name, scale=scale))
        variants = FixedVariantPlan("tool", ("wedge",), (path,), np.zeros(1, int))
        return compile_scene(ScenePlan(1, (EntityPlan("tool", None),), variants=variants))

    return build


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("w.obj", f"o wedge\ng faces\n{OBJ}", "utf-8"),
        ("w.obj", OBJ, "utf-8-sig"),
        ("w.obj", OBJ, "utf-16"),
        ("w.STL", STL, "utf-8"),
    ],
    ids=["plain", "marked", "utf-16", "ascii-stl"],
)
def test_a_models_mesh_reads_the_same_however_it_was_saved(tool, name, content, encoding):
    scene = tool(name, content, encoding, scale="2 1 1")
    assert scene.default(ResetTerm.BODY_MASS).sum() == pytest.approx(0.03) and not scene.notes


def test_an_obj_that_mujoco_reads_in_part_is_pointed_out(tool):
    scene = tool("w.obj", f"{OBJ}o head\n{OBJ.replace('0.02', '0.2').replace('f 1', 'f 5')}")
    assert scene.default(ResetTerm.BODY_MASS).sum() == pytest.approx(0.015)
    assert "'wedge': MuJoCo reads only the first object or group in w.obj" in scene.notes[0]


def test_a_model_in_millimetres_is_pointed_out(tool):
    assert 'scale="0.001 0.001 0.001"' in tool("w.obj", OBJ, scale="1000 1000 1000").notes[0]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("w.STL", STL, {"called": "w.stl"}, "the file is .*w.STL; rename it"),
        ("w.obj", OBJ, {"called": "../Meshes/w.obj"}, "the file is .*meshes/w.obj; rename"),
        ("w.obj", OBJ.replace("0.15", "1,5"), {}, "'1,5 0 0', which is not three numbers"),
        ("w.stl", "version https://git-lfs.github.com/spec/v1\n", {}, "git lfs pull"),
        ("w.obj", OBJ, {"called": "gone/w.obj"}, "tool.xml: .*gone/w.obj"),
        ("w.obj", OBJ, {"scale": "0,5 1 1"}, "'scale'.*line 1; write numbers like -0.5"),
    ],
    ids=["case", "folder-case", "mesh-comma", "lfs", "missing", "comma"],
)
def test_a_mesh_that_cannot_be_used_says_why(tool, tmp_path, name, content, options, message):
    (tmp_path / "Case").touch()
    if "rename" in message and (tmp_path / "case").exists():
        pytest.skip("this file system ignores letter case")
    with pytest.raises(SourceError, match=f"variant 'wedge'.*{message}"):
        tool(name, content, **options)


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        ("<mujoco>\n<worldbody>\n</mujoco>", "utf-8", "inner.xml, line 3: broken XML: mismatched"),
        ('<mujoco><include file="outer.xml"/></mujoco>', "utf-8", "circle.*remove outer.xml from"),
        ('<mujoco><asset><model file="a.xml"/></asset></mujoco>', "utf-8", "circle.*remove a.xml"),
    ],
)
def test_a_broken_include_is_named(tmp_path, content, encoding, message):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/inner.xml").write_text(content, encoding)
    (tmp_path / "parts/outer.xml").write_text('<mujoco><include file="inner.xml"/></mujoco>')
    (path := tmp_path / "a.xml").write_text('<mujoco><include file="parts/outer.xml"/></mujoco>')
    with pytest.raises(SourceError, match=message):
        compile_scene(ScenePlan(1, (EntityPlan("robot", path),)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_include_reads_the_same_however_it_was_saved_also_in_a_copy(tmp_path, encoding):
    (parts := tmp_path / "v[2] ${é}" / "parts").mkdir(parents=True)
    (parts / "w.obj").write_text(OBJ)
    inner = MODEL.format("w.obj", scale="1 1 1").replace("<body>", '<body name="clé">')
    (parts / "inner.xml").write_text(inner.replace('<compiler meshdir="meshes"/>', ""), encoding)
    (path := parts.parent / "a.xml").write_text(
        '<mujoco><include file="parts/inner.xml"/></mujoco>'
    )
    for source in (path, *bundle_sources([path], tmp_path / "copy")):
        assert inspect_model(source).bodies[0].name == "clé"


def test_stripped_paths_stay_stripped_in_a_scene_and_in_a_copy(tmp_path):
    (tmp_path / "w.obj").write_text(OBJ)
    text = MODEL.format("gone/w.obj", scale="1 1 1").replace('meshdir="meshes"', 'strippath="true"')
    (path := tmp_path / "a.xml").write_text(text)
    (copy,) = bundle_sources([path], tmp_path / "copy")
    assert inspect_model(copy).mass_kg == pytest.approx(0.015)


def test_a_path_that_is_not_utf_8_is_refused(tmp_path):
    with pytest.raises(SourceError, match="is not UTF-8"):
        inspect_model(tmp_path / "caf\udce9" / "a.xml")


def test_a_mujoco_gl_that_mujoco_refuses_is_a_short_error(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "no_such_back_end")
    code = "import unisim\ntry: unisim.inspect_model(None)\nexcept unisim.SimError as e: print(e)"
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "MUJOCO_GL=no_such_back_end" in said and "unset MUJOCO_GL" in said


def test_a_lone_mesh_in_millimetres_is_told_where_to_set_its_scale(tmp_path):
    (path := tmp_path / "w.obj").write_text(OBJ.replace("0.15", "150"))
    with pytest.raises(SourceError, match=r"0\.001.*unilab tools import --scale"):
        compile_scene(ScenePlan(1, (EntityPlan("block", path),)))
