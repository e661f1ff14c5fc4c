"""ADR-0010, rule by rule. V18 and V19 are tested further in mjbatch-uni, and V12 in unisim too."""

import dataclasses
import gc
import inspect
import json
import logging
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import unilab
import unisim
from unilab.base.globs import find_files
from unilab.base.variants import FixedModelVariantsCfg, VariantCfg, assign_variants
from unilab.config.loading import listed, load_config
from unilab.envs import manager_based_rl_env
from unilab.envs.plan import make_plan
from unisim import DomainRandomizationCapabilities, ResetTerm

pytestmark = pytest.mark.contract

KEY = "env.fixed_model_variants"
MASSES = {"hammer_1": 0.5, "hammer_2": 0.25, "pen": 0.125}
TOOL = (
    '<mujoco><worldbody><body><freejoint/><geom type="box" size=".08 .01 .01" mass="{}" '
    'rgba="{} 1"/>{}</body></worldbody></mujoco>'
)
COLOURS = ["1 0 0", "0 1 0", "0 0 1"]
HEAVIER = "env.events.randomize_mass={mode:reset,params:{entity:tool,mass:{scale:[2,3]}}}"


@pytest.fixture
def task(write):
    for (name, mass), colour in zip(MASSES.items(), COLOURS, strict=True):
        write(f"project/tools/{name}.xml", TOOL.format(mass, colour, ""))
    entries = [{"name": name, "source_model_file": f"tools/{name}.xml"} for name in MASSES]
    return write(
        "project/task.yaml",
        {"defaults": ["tool_lift"], "env": {"fixed_model_variants": {"variants": entries}}},
    )


def masses(env):
    return env.scene["tool"].body_mass[:, 0].tolist()


def live(type_name):
    """Engine objects are not tracked by the collector, so they are found through their holders."""
    gc.collect()
    held = {
        id(obj): obj
        for obj in gc.get_referents(*gc.get_objects())
        if type(obj).__name__ == type_name
    }
    return len(held)


@pytest.fixture
def backend_without_variants(monkeypatch):
    """A registered backend that simulates, and that has no notion of variants."""
    built = []

    class OneModel(unisim.SimBackend):
        capabilities = DomainRandomizationCapabilities()
        closed = False

        def __init__(self, plan, options, device):
            source = plan.variants.sources[0] if plan.variants else None
            entities = tuple(
                dataclasses.replace(e, source=e.source or source) for e in plan.entities
            )
            self.inner = unisim.create_backend(
                "mujoco", dataclasses.replace(plan, entities=entities, variants=None)
            )
            self.layout, self.info = (
                self.inner.layout,
                self.inner.info,
            )  # it even calls itself mujoco
            for name in unisim.SimBackend.__abstractmethods__ - {"close"}:
                setattr(self, name, getattr(self.inner, name))
            built.append(self)

        def close(self):
            self.closed = True
            self.inner.close()

    OneModel.__abstractmethods__ = frozenset()

    class EntryPoint:
        def load(self):
            return unisim.BackendEntry("one_model", "a test's own", OneModel)

    monkeypatch.setattr("unisim.registry.entry_points", lambda group: [EntryPoint()])
    return built


def test_v1_an_entry_is_a_name_and_a_path_and_nothing_else(task):
    catalog = load_config([f"task={task}"]).env.fixed_model_variants
    assert isinstance(catalog, FixedModelVariantsCfg) and catalog.generate is None
    assert catalog.variants[2] == VariantCfg(
        name="pen", source_model_file=task.parent / "tools/pen.xml"
    )
    assert list(VariantCfg.model_fields) == ["name", "source_model_file"]
    with pytest.raises(unilab.ConfigError, match=rf"unknown key {KEY}.variants.0.mass"):
        load_config([f"task={task}", f"{KEY}.variants.0.mass=3"])


def test_v2_envs_take_the_variants_in_turn_or_as_listed(task, make):
    assert masses(make(task, envs=5)) == [0.5, 0.25, 0.125, 0.5, 0.25]
    assert masses(make(task, f"{KEY}.explicit_variant_names=[pen,pen,hammer_1]", envs=3)) == [
        0.125,
        0.125,
        0.5,
    ]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    count=st.integers(1, 9),
    num_envs=st.integers(1, 9),
    ranks=st.integers(1, 4),
    explicit=st.booleans(),
)
def test_v2_env_numbers_run_over_all_ranks(count, num_envs, ranks, explicit):
    wanted = [(7 * i + 3 if explicit else i) % count for i in range(num_envs * ranks)]
    catalog = FixedModelVariantsCfg(
        entity="tool",
        variants=[{"name": f"v{i}", "source_model_file": "x.xml"} for i in range(count)],
        explicit_variant_names=[f"v{i}" for i in wanted] if explicit else [],
    )
    assert [
        i for rank in range(ranks) for i in assign_variants(catalog, num_envs, rank, ranks)
    ] == wanted


def test_v3_the_catalog_goes_straight_into_unisims_plan(task, make, monkeypatch):
    given_plans, create = [], unisim.create_backend
    monkeypatch.setattr(
        manager_based_rl_env,
        "create_backend",
        lambda name, plan, *rest: given_plans.append(plan) or create(name, plan, *rest),
    )
    env = make(task)
    assert given_plans == [env.plan] and type(env.plan.variants) is unisim.FixedVariantPlan
    assert env.plan.variants.names == tuple(MASSES)


def test_v4_the_assignment_is_read_only_int32_also_after_pickling(task, make):
    plan = make(task, envs=5).plan
    for assignment in (
        plan.variants.assignment,
        pickle.loads(pickle.dumps(plan)).variants.assignment,
    ):
        assert assignment.dtype == np.int32 and assignment.tolist() == [0, 1, 2, 0, 1]
        with pytest.raises(ValueError, match="read-only"):
            assignment[0] = 1
        with pytest.raises(ValueError, match="WRITEABLE"):
            assignment.flags.writeable = True


def test_v5_unilab_opens_no_source(task):
    opened = []
    sys.addaudithook(
        lambda event, args: opened.append(str(args[0])) if event == "open" and watching else None
    )
    watching = True
    plan = make_plan(listed(load_config([f"task={task}", f"{KEY}.glob=project/tools/*.xml"])).env)
    watching = False
    assert len(plan.variants.sources) == 3 and str(task) in opened
    assert not [path for path in opened if path.endswith(".xml")]


def test_v5_unilab_holds_no_engine_object(task, make):
    seen, frontier, foreign = set(), [make(task, HEAVIER)], []
    while frontier:
        obj = frontier.pop()
        if (
            id(obj) in seen
            or isinstance(obj, unisim.SimBackend | type)
            or inspect.ismodule(obj)
            or inspect.isfunction(obj)
        ):
            continue
        seen.add(id(obj))
        if type(obj).__module__.startswith(("mujoco", "mjbatch", "warp", "unisim._")):
            foreign.append(type(obj))
        frontier += gc.get_referents(obj)
    assert len(seen) > 500 and not foreign


def test_v6_a_reset_never_redraws_the_assignment(task, make):
    env = make(task, "env.episode_length_s=0.08", envs=5)
    for _ in range(7):
        env.step(torch.zeros(5, env.action_dim))
    env.reset()
    in_engine = env.backend._batch.read("body_mass")[:, env.scene["tool"].layout.root_body]
    assert in_engine.tolist() == [0.5, 0.25, 0.125, 0.5, 0.25]


def test_v7_support_is_declared_and_missing_means_false(task, make):
    assert DomainRandomizationCapabilities().supports_fixed_variants is False
    assert make(task).backend.capabilities.supports_fixed_variants is True


def test_v8_the_capability_alone_decides(task, make, backend_without_variants):
    assert make("cartpole", "sim=one_model").backend.info.name == "mujoco"
    with pytest.raises(unilab.ConfigError, match="supports_fixed_variants"):
        make(task, "sim=one_model")
    type(backend_without_variants[0]).capabilities = DomainRandomizationCapabilities(True)
    assert make(task, "sim=one_model").num_envs == 4


def test_v9_without_support_no_env_is_made_and_the_backend_is_closed(
    task, make, backend_without_variants, monkeypatch
):
    monkeypatch.setattr(
        manager_based_rl_env, "ManagerBasedRlEnv", lambda *_: pytest.fail("an env was made")
    )
    with pytest.raises(
        unilab.ConfigError, match="one_model backend does not declare supports_fixed_variants"
    ):
        make(task, "sim=one_model")
    assert [backend.closed for backend in backend_without_variants] == [True]


def test_v10_the_plan_pickles_and_is_neutral(task, make):
    env = make(task)
    packed = pickle.dumps(env.plan)
    assert not any(word in packed for word in (b"mujoco", b"mjbatch", b"unilab.", b"unisim._"))
    for name in unisim.backends():
        with unisim.create_backend(name, pickle.loads(packed)) as backend:
            assert backend.layout == env.backend.layout


@pytest.mark.parametrize(
    ("extra", "difference"),
    [
        ('<body><joint name="lid"/><geom size=".01"/></body>', "lid"),
        (
            '<site name="s"/></body></worldbody>'
            '<sensor><gyro name="spin" site="s"/></sensor><worldbody><body>',
            "sensor",
        ),
    ],
)
def test_v11_another_layout_is_refused_with_the_variant_and_the_difference(
    task, make, write, extra, difference
):
    write(
        "project/tools/pen.xml",
        TOOL.format(1, "0 0 1", extra).replace("<worldbody><body></body></worldbody>", ""),
    )
    with pytest.raises(unisim.PlanError, match=f"'pen'.*{difference}"):
        make(task)


def test_v12_playback_shows_each_env_with_its_own_variant(task, make, opengl):
    env = make(task, f"{KEY}.explicit_variant_names=[pen,hammer_1,hammer_2]", envs=3)
    camera = unisim.Camera(target=(0, 0, 0.01), follow="tool", distance=0.15, elevation_deg=-60)
    with unisim.Playback(env.plan, range(3), 64, 48, camera) as playback:
        pictures = playback.render(env.bridge.read(unisim.Reading.QPOS).numpy())
    assert pictures[:, 24, 32].argmax(1).tolist() == [2, 0, 1]


def test_v13_pooling_is_no_part_of_unilabs_or_unisims_interface(make):
    words = ("pool", "slot", "dedup", "set_const", "graph", "capture", "dataid")
    schema = json.dumps(type(load_config()).model_json_schema()).lower()
    names = " ".join(
        [*unilab.__all__, *unisim.__all__, *unisim.SimBackend.__abstractmethods__]
    ).lower()
    assert "fixed_model_variants" in schema
    assert not [word for word in words if word in schema or word in names]
    tool = make("tool_lift", f"{KEY}.generate.count=6", envs=6).scene["tool"]
    assert [geom.name for geom in tool.layout.geoms if geom.name] == ["handle"]


def test_v14_a_reset_writes_only_the_curated_terms(task, make, backend_without_variants):
    members = {name for name in dir(unisim.SimBackend) if not name.startswith("_")}
    assert members == {
        "watch",
        "step",
        "commit",
        "cast_rays",
        "get_reset_term_default",
        "get_constant",
        "snapshot",
        "restore",
        "close",
    }
    env = make(task)
    everyone = np.ones(4, bool)
    with pytest.raises(KeyError):
        env.backend.commit(
            unisim.ResetPayload(~everyone, {"geom_type": unisim.Write(everyone, np.zeros((4, 1)))})
        )
    with pytest.raises(unilab.ConfigError, match="cannot change body_mass"):
        make("go2_walk", "sim=one_model")


def test_v15_all_writes_of_a_reset_are_one_commit(task, make, monkeypatch):
    push = (
        "env.events.push_by_setting_velocity={mode:interval,interval_s:[0,0],params:{entity:tool}}"
    )
    grip = "env.events.randomize_friction={mode:reset,params:{entity:tool,friction:{scale:[1,2]}}}"
    env, commits = make(task, HEAVIER, grip, push), []
    monkeypatch.setattr(env.backend, "commit", commits.append)
    env.episode_step[1] = env.max_episode_steps
    env.step(torch.zeros(4, env.action_dim))
    (payload,) = commits
    assert payload.restart.tolist() == [False, True, False, False]
    assert {term.name for term in payload.writes} == {
        "QPOS",
        "QVEL",
        "BODY_MASS",
        "BODY_INERTIA",
        "GEOM_FRICTION",
    }
    assert payload.writes[ResetTerm.QVEL].mask.all()  # the pushes came along


def test_v16_nominal_values_come_only_from_the_backends_table(task, make, monkeypatch):
    env = make(task, HEAVIER, envs=3)
    table = env.backend.get_reset_term_default(ResetTerm.BODY_MASS)
    assert table[:, env.scene["tool"].layout.root_body].tolist() == list(MASSES.values())
    assert not table.flags.writeable
    assert len(make("go2_walk").backend.get_reset_term_default(ResetTerm.BODY_MASS)) == 1

    backend, true_default = type(env.backend), type(env.backend).get_reset_term_default
    monkeypatch.setattr(
        backend,
        "get_reset_term_default",
        lambda self, t: true_default(self, t) * (100 if t is ResetTerm.BODY_MASS else 1),
    )
    assert min(masses(make(task, HEAVIER, envs=3))) >= 100 * 2 * 0.125


def test_v17_events_are_the_one_path_to_randomization(make, monkeypatch):
    from unisim._mujoco.backend import MujocoBackend

    commit, callers = MujocoBackend.commit, set()

    def spy(backend, payload):
        callers.add(tuple(Path(frame.filename).name for frame in inspect.stack(0)[2:4]))
        commit(backend, payload)

    monkeypatch.setattr(MujocoBackend, "commit", spy)
    pushed = make("go2_walk", "env.episode_length_s=0.1", "env.events.push.interval_s=[0.02,0.02]")
    for _ in range(6):
        pushed.step(torch.zeros(4, 12))
    assert callers == {("bridge.py", "reset_state.py")}
    names = make("go2_walk").cfg.events
    env = make("go2_walk", *(f"env.events.{name}=null" for name in names))
    for _ in range(10):
        env.step(torch.zeros(4, 12))
    assert (env.scene["robot"].joint_pos == env.scene["robot"].joint_pos[0]).all()


def test_v18_other_topologies_are_routed_behind_the_same_env_ids(task, make, write):
    head = '<body pos=".08 0 0"><geom type="box" size=".01 .02 .01" mass="1"/></body>'
    write("project/tools/hammer_2.xml", TOOL.format(0.25, "0 1 0", head))
    env = make(task, HEAVIER.replace("[2,3]", "[2,2]"), envs=5)
    assert len(env.backend._scene.pools.pools) == 2
    env.step(torch.zeros(5, env.action_dim))
    assert env.backend._batch.read("body_mass")[:, -2:].sum(1).tolist() == [1, 2.5, 0.25, 1, 2.5]


def test_v19_many_tools_are_not_many_live_models(make):
    before = live("MjModel"), live("MjSpec")
    env = make("tool_lift", f"{KEY}.generate.count=60", envs=120)
    assert len(set(masses(env))) == 60
    assert 1 <= live("MjModel") - before[0] <= 2 and live("MjSpec") - before[1] <= 0


FLAT = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv .1 .1 0\nf 1 2 3\nf 2 4 3\n"
WEDGE = "v 0 0 0\nv 150 0 0\nv 0 30 0\nv 0 0 20\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (f"{KEY}.variants.1.name=pen", "the variant name 'pen' is used 2 times"),
        (
            f"{KEY}.explicit_variant_names=[pen,pen,pen,hamer_1]",
            "no variant 'hamer_1'; closest: hammer_1",
        ),
        (
            f"{KEY}.explicit_variant_names=[pen,hammer_1]",
            "2 names (the last is 'hammer_1') for 4 envs",
        ),
        (f"{KEY}.glob=nowhere/*.xml", "nowhere/*.xml matches no file"),
        (f"{KEY}.variants.2.source_model_file=gone.xml", "variant 'pen': the model file"),
        (f"{KEY}.variants.2.source_model_file=flat.obj", "flat"),
        (f"{KEY}.variants.2.source_model_file=wedge.obj", "0.001"),
        (f"{KEY}.entity=tol", "unknown entity 'tol'; closest: tool"),
        ("env.scene.entities.tool.source=flat.obj", "would not be used"),
    ],
)
def test_a_wrong_catalog_is_a_short_error_that_leaves_nothing_open(
    task, cli, write, override, message
):
    write("flat.obj", FLAT), write("wedge.obj", WEDGE)
    gc.freeze()  # which leaves only what is made from here on to be searched
    code, _, errors = cli("train", f"task={task}", "env.num_envs=4", override)
    assert code == 2 and message in errors and len(errors.splitlines()) == 1
    assert "source_model_file=" not in override or "variant 'pen'" in errors
    gc.collect()
    assert "RoutedBatch" not in {type(made).__name__ for made in gc.get_objects()}
    assert not Path("runs").exists()


def test_a_term_that_names_what_a_variant_lacks_names_the_variant(task, make, write):
    write("project/tools/hammer_1.xml", TOOL.format(1, "1 0 0", '<site name="tip"/>'))
    with pytest.raises(unilab.ConfigError, match="variant 'hammer_2' has no site 'tip'"):
        make(task, "env.observations.actor.terms.site_pos_w.params={entity:tool,site:tip}")


def test_more_variants_than_envs_counts_the_unused(task, make, caplog):
    with caplog.at_level(logging.WARNING):
        make(task, envs=1)
    assert "2 of the 3 variants are unused" in caplog.text


def test_bare_meshes_take_the_catalogs_scale_and_density_and_get_their_sites(make, write):
    write("cad [é]/part 10.OBJ", WEDGE), write("cad [é]/part 2.obj", WEDGE.replace("150", "300"))
    env = make(
        "tool_lift", f"{KEY}.glob=cad [é]/*.obj", f"{KEY}.mesh={{scale:0.001,density:1000}}", envs=2
    )
    assert env.variant_of_env == ["part 2", "part 10"]
    assert masses(env) == pytest.approx([0.03, 0.015])
    assert env.scene["tool"].site_size("bounds")[:, 0].tolist() == pytest.approx(
        [0.15, 0.075], rel=0.03
    )
    assert env.step(torch.zeros(2, env.action_dim)).valid.all()


def test_a_catalog_may_hold_whole_robots(make, write):
    go2 = (Path(unilab.__file__).parent / "tasks/robots/go2.xml").read_text()
    write("robots/go2.xml", go2)
    write("robots/stiff.xml", go2.replace("-1.0472 1.0472", "-0.5 0.5").replace("-0.213", "-0.15"))
    env = make("go2_walk", f"{KEY}={{entity:robot,glob:'robots/*.xml'}}", envs=2)
    for _ in range(50):
        env.step(torch.zeros(2, 12))
    robot = env.scene["robot"]
    assert robot.joint_limits[:, 0, 1].tolist() == pytest.approx([1.0472, 0.5])
    assert robot.root_pos_w[0, 2] - robot.root_pos_w[1, 2] > 0.04
    assert env.scene.clearance("feet").abs().max() < 0.02


def test_a_deep_glob_follows_links_but_refuses_a_circle_of_them(write, tmp_path):
    tool = write("elsewhere/a.xml", "<mujoco/>")
    (tools := tmp_path / "tools").mkdir()
    (tools / "more").symlink_to(tool.parent)
    assert find_files(f"{tools}/**/*.xml") == [tools / "more/a.xml"]
    for name in ("back", "again"):
        (tool.parent / name).symlink_to(tools)
    with pytest.raises(unilab.ConfigError, match="links to a folder above it"):
        find_files(f"{tools}/**/*.xml")
