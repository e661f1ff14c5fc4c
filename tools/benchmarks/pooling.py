"""What a pool of 600 tools costs on the exact executor, and whether it is exact.

    tools/run python tools/benchmarks/pooling.py [SECTION ...] [--allegro allegro_right.xml]

sections (default: all, and `hand` only with --allegro):
  exact       each tool in tool_lift's scene against its own compiled scene, over 200 steps
  randomized  the same after randomization, against scenes compiled with the drawn values
  routed      the same again, with tools of three topologies
  build       `unilab bench task=tool_lift env.num_envs=4096`: start-up and memory
  step        a step of that env against the same env with one typical tool
  hand        the pool against 600 compiled scenes, with the Allegro hand (needs about 5 GB)
  scale       6,000 tools against 600, with one env for each tool

Tools are generated before anything is timed. Each measurement has a fresh process.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import mujoco
import numpy as np
from numpy.typing import NDArray

from unisim import ResetPayload, ResetTerm, ScenePlan, Write, create_backend
from unisim._scene.assembly import SceneBuilder
from unisim._scene.compiled import compile_scene

TOOLS, ENVS = 600, 4096
STEPS, CHECKS = 200, 10
ROUNDS = 5
EXACT = "sim.options.executor=exact"

Row = tuple[str, str, str]  # what, measured, target
T = TypeVar("T")


def fresh(function: Callable[..., T], *arguments: object) -> T:
    """A child forked from a small server does not inherit this process's peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def peak_mb() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes on macOS, else kilobytes
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def make_plan(task: str, envs: int, tools: int, *overrides: str) -> ScenePlan:
    from unilab.config.loading import listed, load_config
    from unilab.envs import plan  # unilab loads torch, which the pool's own figures leave out

    catalog = f"env.fixed_model_variants.generate={{kind: tools, count: {tools}, seed: 0}}"
    cfg = load_config([f"task={task}", f"env.num_envs={envs}", catalog, *overrides])
    return plan.make_plan(listed(cfg).env)


@dataclass(frozen=True)
class Draws:
    """One factor for each env: on the tool's mass and inertia, and on all values of the others."""

    factors: dict[ResetTerm, NDArray[np.float64]]
    com_shift: NDArray[np.float64]

    def writes(self, default: Callable[[ResetTerm], Any], tool: int) -> dict[ResetTerm, Any]:
        rows = {term: default(term).copy() for term in (*self.factors, ResetTerm.BODY_COM)}
        for term, factor in self.factors.items():
            of_tool = term in (ResetTerm.BODY_MASS, ResetTerm.BODY_INERTIA)
            (rows[term][:, tool] if of_tool else rows[term]).T[...] *= factor
        rows[ResetTerm.BODY_COM][:, tool] += self.com_shift
        return rows

    def compile(self, scene: mujoco.MjSpec, env: int) -> mujoco.MjModel:
        factor = {term: factors[env] for term, factors in self.factors.items()}
        body = next(body for body in scene.bodies if body.name.startswith("tool/"))
        nominal = scene.copy().compile().body(body.name)
        body.explicitinertial, body.iquat = True, nominal.iquat
        body.ipos = nominal.ipos + self.com_shift[env]
        body.mass = nominal.mass[0] * factor[ResetTerm.BODY_MASS]
        body.inertia = nominal.inertia * factor[ResetTerm.BODY_INERTIA]
        for geom in scene.geoms:
            geom.friction[0] *= factor[ResetTerm.GEOM_FRICTION]
        for joint in scene.joints:
            joint.armature *= factor[ResetTerm.JOINT_ARMATURE]
            joint.damping *= factor[ResetTerm.JOINT_DAMPING]
        scene.option.gravity *= factor[ResetTerm.GRAVITY]
        return scene.compile()


def draw(rng: np.random.Generator) -> Draws:
    terms = ["body_mass", "geom_friction", "joint_armature", "joint_damping", "gravity"]
    factors = {ResetTerm(term): rng.uniform(0.6, 1.4, TOOLS) for term in terms}
    factors[ResetTerm.BODY_INERTIA] = factors[ResetTerm.BODY_MASS]
    return Draws(factors, rng.uniform(-0.003, 0.003, (TOOLS, 3)))


def follow(plan: ScenePlan, randomized: bool) -> list[Row]:
    """Each tool falls on the table, and the arm comes down on it."""
    plan, rng = replace(plan, substeps=STEPS // CHECKS), np.random.default_rng(0)
    backend, draws = create_backend("mujoco", plan, {"executor": "exact"}), draw(rng)
    tool, robot = backend.layout.entities["tool"], backend.layout.entities["robot"]
    assert tool.root_qpos is not None
    qpos = backend.get_reset_term_default(ResetTerm.QPOS).copy()
    quat = rng.normal(size=(TOOLS, 4))
    quat /= np.linalg.norm(quat, axis=1, keepdims=True)
    qpos[:, tool.root_qpos :][:, :7] = np.hstack([np.tile([0.5, 0, 0.16], (TOOLS, 1)), quat])
    above = {"shoulder_lift": 0.1, "elbow": 1.2, "wrist_pitch": 1.84}
    down = {"shoulder_lift": 0.7, "elbow": 1.6, "wrist_pitch": 0.84}
    for joint in robot.joints:
        qpos[:, joint.qpos] = above.get(joint.name, 0)
    control = np.tile([down.get(a.joint or "", 0.0) for a in robot.actuators], (TOOLS, 1))

    rows = draws.writes(backend.get_reset_term_default, tool.root_body) if randomized else {}
    everyone = np.ones(TOOLS, bool)
    writes = {term: Write(everyone, r) for term, r in (rows | {ResetTerm.QPOS: qpos}).items()}
    backend.commit(ResetPayload(everyone, writes))
    states = []
    for _ in range(CHECKS):
        backend.step(control)
        snapshot = backend.snapshot()
        states.append(np.hstack([snapshot["qpos"], snapshot["qvel"]]))

    builder = SceneBuilder(plan, visuals=False)
    errors, touched = np.zeros((TOOLS, CHECKS)), np.zeros((TOOLS, 2), bool)
    for env in range(TOOLS):
        scene = builder.build(builder.variant(env))
        model = draws.compile(scene, env) if randomized else scene.compile()
        of_tool = np.array([model.body(b).name.startswith("tool/") for b in model.geom_bodyid])
        data = mujoco.MjData(model)
        data.qpos, data.ctrl = qpos[env], control[env]
        for check, state in enumerate(states):
            mujoco.mj_step(model, data, plan.substeps)
            errors[env, check] = np.abs(np.hstack([data.qpos, data.qvel]) - state[env]).max()
            pairs = data.contact.geom[of_tool[data.contact.geom].any(axis=1)]
            on_table = (model.geom_bodyid[pairs] == 0).any(axis=1)
            touched[env] |= on_table.any(), (~on_table).any()
    worst = errors.max(axis=1)
    return [
        ("groups", str(len(compile_scene(plan).pools.pools)), ""),
        ("tools that touch the table, the arm", "{}, {}".format(*touched.sum(axis=0)), ""),
        ("tools within 1e-9 in qpos and qvel", str((worst <= 1e-9).sum()), str(TOOLS)),
        ("largest difference", f"{worst.max():.2g}", "≤ 1e-9"),
    ]


def routed(plan: ScenePlan) -> list[Row]:
    """Two tools in three get one or two welded bodies, which one model cannot share."""
    assert plan.variants is not None
    with tempfile.TemporaryDirectory() as folder:
        sources = []
        for index, source in enumerate(plan.variants.sources):
            spec = mujoco.MjSpec.from_file(str(source))
            spec.meshdir = str(source.parent / spec.meshdir)
            for tag in range(index % 3):
                spec.bodies[1].add_body(pos=(0.02 * tag, 0.02, 0)).add_geom(size=(0.01, 0, 0))
            sources.append(Path(folder) / source.name)
            sources[-1].write_text(spec.to_xml())
        return follow(replace(plan, variants=replace(plan.variants, sources=tuple(sources))), True)


def build() -> list[Row]:
    from unilab.config.loading import load_config
    from unilab.reports.benchmark import benchmark

    result = benchmark(load_config(["task=tool_lift", f"env.num_envs={ENVS}", EXACT]), seconds=1)
    return [
        ("build_s", f"{result['build_s']:.1f}", "≤ 10"),
        ("peak_rss_mb", f"{result['peak_rss_mb']:.0f}", "≤ 1500"),
    ]


def step(plan: ScenePlan) -> list[Row]:
    """The typical tool is the median one by its geoms and then its vertices, and is not pooled."""
    import torch

    import unilab
    from unilab.reports.benchmark import ACTION_STD

    def complexity(source: Path) -> tuple[int, int]:
        model = mujoco.MjModel.from_xml_path(str(source))
        return model.ngeom, model.nmeshvert

    assert plan.variants is not None
    typical = sorted(plan.variants.sources, key=complexity)[TOOLS // 2]
    alone = ["env.fixed_model_variants=null", f"env.scene.entities.tool.source={typical}"]
    envs = [unilab.make("tool_lift", [f"env.num_envs={ENVS}", EXACT, *o]) for o in ([], alone)]
    rng, action = torch.Generator().manual_seed(0), torch.empty(ENVS, envs[0].action_dim)
    for env in envs:
        env.stagger_episodes()
    seconds = np.zeros((20, 2))
    for row in seconds:
        action.normal_(0, ACTION_STD, generator=rng)
        for index, env in enumerate(envs):
            began = perf_counter()
            env.step(action)
            row[index] = perf_counter() - began
    pooled, single = seconds[4:].mean(axis=0)
    return [
        (f"ms a step: pool, {typical.stem}", f"{1000 * pooled:.0f}, {1000 * single:.0f}", ""),
        ("pool / one tool", f"{pooled / single:.3f}", "≤ 1.15"),
    ]


def start_pool(plan: ScenePlan) -> tuple[float, float, float]:
    """Seconds until every env has stepped once, the peak in MB, and how much of that is new."""
    before, began = peak_mb(), perf_counter()
    backend = create_backend("mujoco", replace(plan, substeps=1), {"executor": "exact"})
    backend.step(np.zeros((plan.num_envs, backend.layout.nu)))
    return perf_counter() - began, peak_mb(), peak_mb() - before


def compile_scenes(plan: ScenePlan, visuals: bool) -> tuple[float, float]:
    """Only compiles and keeps them: running them would cost more."""
    began, builder = perf_counter(), SceneBuilder(plan, visuals)
    models = [builder.build(variant).compile() for _, variant in builder.variants()]
    assert len(models) == TOOLS
    return perf_counter() - began, peak_mb()


def hand(allegro: Path) -> Iterator[Row]:
    plan = fresh(make_plan, "hand_turn", ENVS, TOOLS, f"env.scene.entities.robot.source={allegro}")
    rounds = [
        [fresh(start_pool, plan)[:2], *(fresh(compile_scenes, plan, v) for v in (True, False))]
        for _ in range(ROUNDS)
    ]
    (seconds, peak), whole, bare = np.median(rounds, axis=0)
    yield f"pool of {ENVS} envs", f"{seconds:.1f} s, {peak:.0f} MB", "< 600 MB"
    for (spent, held), label, target in (
        (whole, "as the files are", "time ≥ 6"),
        (bare, "without visual meshes", ""),
    ):
        yield f"600 scenes {label}", f"{spent:.1f} s, {held:.0f} MB", ""
        ratios = f"{spent / seconds:.1f}, {held / peak:.1f}"
        yield "  against the pool: time, memory", ratios, target


def scale() -> Iterator[Row]:
    """The small pool starts before and after the large one, as the machine's speed drifts."""
    counts = TOOLS, 10 * TOOLS
    few, many = (fresh(make_plan, "tool_lift", n, n) for n in counts)
    starts = [fresh(start_pool, plan) for plan in (*[few] * ROUNDS, many, *[few] * ROUNDS)]
    large = starts.pop(ROUNDS)
    small = np.mean(starts, axis=0)
    for count, (seconds, _, grown) in zip(counts, (small, large), strict=True):
        yield f"{count} tools: start-up, memory added", f"{seconds:.1f} s, {grown:.0f} MB", ""
    yield "6000 / 600: time", f"{large[0] / small[0]:.1f}", "≤ 15"
    yield "6000 / 600: memory added", f"{large[2] / small[2]:.1f}", "≤ 15"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    parser.add_argument("--allegro", type=Path, help="the Allegro hand's MJCF file, with meshes")
    args = parser.parse_args()
    sections: dict[str, Callable[[ScenePlan], Iterable[Row]]] = {
        "exact": lambda plan: fresh(follow, plan, False),
        "randomized": lambda plan: fresh(follow, plan, True),
        "routed": lambda plan: fresh(routed, plan),
        "build": lambda _: fresh(build),
        "step": lambda plan: fresh(step, plan),
        "hand": lambda _: hand(args.allegro.absolute()),
        "scale": lambda _: scale(),
    }
    chosen = args.sections or [name for name in sections if name != "hand" or args.allegro]
    if unknown := [name for name in chosen if name not in sections]:
        parser.error(f"no section is called {unknown[0]!r}; choose from {', '.join(sections)}")
    if "hand" in chosen and not (args.allegro and args.allegro.is_file()):
        parser.error("the section `hand` needs --allegro with the path of the hand's MJCF file")
    plan = fresh(make_plan, "tool_lift", TOOLS, TOOLS)
    print(f"{'section':<12}{'':<40}{'measured':>18}  target")
    for name in chosen:
        for what, measured, target in sections[name](plan):
            print(f"{name:<12}{what:<40}{measured:>18}  {target}".rstrip(), flush=True)


if __name__ == "__main__":
    main()
