"""Pins all that users may rely on, a line for each thing, in public_surface.txt.

A released line must stay: programs depend on it. To release new ones, run this file with python.
A parameter has a line of its own, so that adding one with a default only adds a line.
"""

import argparse
import ast
import dataclasses
import enum
import inspect
import io
import json
import re
import tempfile
import typing
from abc import ABC
from contextlib import chdir, redirect_stdout
from importlib import import_module
from pathlib import Path

import onnx
import pytest
from pydantic import BaseModel

import unilab
from unilab.cli.main import _parser, main
from unilab.config.builtin import built_in_tasks
from unilab.config.loading import as_tree, load_config
from unilab.config.schema import Config, TuningCfg
from unilab.envs.term_lookup import KINDS, TermKind
from unilab.rl import LearnerCfg
from unilab.rl.registry import BUILT_IN
from unilab.tasks import lift, reach, turn
from unilab.tasks import place as placing
from unisim.closing import Closing
from unisim.conformance import Harness

pytestmark = pytest.mark.contract

PINNED = Path(__file__).with_name("public_surface.txt")
MODULES = (
    "mjbatch",
    "unisim",
    "unisim.conformance",
    "unilab",
    "unilab.rl",
    "unilab.adapters.gymnasium",
    "unilab.adapters.rsl_rl",
)
# These objects also serve the managers. Only the members that the manual gives are public.
ENV = """num_envs device step_dt episode_step total_steps max_episode_steps scene commands actions
    buffer keep rand randn uniform action_dim observation_dims observations step reset close
    state_dict load_state_dict"""
MEMBERS = {
    "env": ENV,
    "env.actions": "current previous",
    "env.scene": "sensor root_height clearance contact_force_w contact_times imu touches terrain",
    "env.scene['robot']": """root_pos_w root_quat_w root_matrix_w root_lin_vel_w root_lin_vel_b
        root_ang_vel_w root_ang_vel_b projected_gravity_b joint_names joint_pos joint_vel
        default_joint_pos joint_limits actuator_force body_pos_w body_quat_w body_vel_w body_mass
        site_pose_w site_size ids actuators_of write_root_pose add_root_velocity
        write_joint_state""",
    "env.scene.terrain": "height",
}
HIDDEN = ("self", "_watcher", "_serve", "_symmetry", "_folder")
# In JSON, the levels whose keys are the user's names, and the parts that are pinned elsewhere.
NAMED = r"(commands|sensors|entities|families|variants|terrain)$"
OPAQUE = r"(config|params|layout|g\.json\.versions|generated|sensors\.\*)$"


def parameters(name, function):
    yield f"{name}()"
    listed = [p for p in inspect.signature(function).parameters.values() if p.name not in HIDDEN]
    for place, p in enumerate(listed):
        default = "" if p.default is p.empty else f" = {shown(p.default)}"
        yield f"{name}({p.name}) {'keyword' if p.kind is p.KEYWORD_ONLY else place}{default}"


def shown(default):
    if isinstance(default, frozenset):  # whose order differs between processes
        return "{" + ", ".join(sorted(map(str, default))) + "}"
    plain = not (dataclasses.is_dataclass(default) or callable(default))
    return repr(default) if plain else f"a {type(default).__name__}"


def member(name, value):
    if isinstance(value, enum.EnumType):
        yield from (f"{name}.{each.name} = {each.value!r}" for each in value)
    elif value is unilab.Env:
        yield name
    elif inspect.isclass(value):
        yield name
        bases = (base for base in value.__bases__ if base not in (object, ABC, Closing))
        yield from (f"{name} is a {base.__name__}" for base in bases)
        if inspect.isfunction(value.__init__) and "__init__" in vars(value):
            yield from parameters(name, value)
        nodes = ast.walk(ast.parse(inspect.getsource(value)))
        stored = (ast.unparse(n) for n in nodes if isinstance(getattr(n, "ctx", None), ast.Store))
        assigned = [target[5:] for target in stored if re.fullmatch(r"self\.\w+", target)]
        for part in {*vars(value), *vars(value).get("__annotations__", ()), *assigned}:
            if not part.startswith("_") and value is not Harness:  # only the checks look into one
                found = getattr(value, part, None)
                yield from member(f"{name}.{part}", found if inspect.isroutine(found) else None)
    elif inspect.isroutine(value):
        yield from parameters(name, value)
    else:
        yield name


def python_names():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield from member(f"{module.__name__}.{name}", getattr(module, name))
    with unilab.make("go2_rough", ["env.num_envs=1"]) as env:
        for owner, names in MEMBERS.items():
            for name in names.split():
                yield from member(f"{owner}.{name}", getattr(eval(owner, {"env": env}), name))


def terms():
    of_tasks = TermKind((lift, placing, reach, turn))  # runs and tasks name these by import path
    for kind, found in (KINDS | {"term": of_tasks}).items():
        for name, term in found.stock.items():
            if found is of_tasks:
                name = f"{term.__module__}.{term.__name__}"
            for line in parameters(f"{kind} {name}", term):
                yield re.sub(r"\) \d+", ")", line)  # a task gives them by name


def commands(parser=None):
    parser = parser or _parser()
    yield parser.prog
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for verb in action.choices.values():
                yield from commands(verb)
        elif action.dest != "help":
            for word in action.option_strings or [action.dest.upper()]:
                default = "" if action.default in (None, argparse.SUPPRESS) else action.default
                yield f"{parser.prog} {word}{f' = {default}' if default else ''}"
                yield from (f"{parser.prog} {word} {choice}" for choice in action.choices or ())


def keys(kind, key):
    if typing.get_origin(kind) is typing.Literal:
        yield from (f"{key} may be {choice}" for choice in typing.get_args(kind))
    elif inspect.isclass(kind) and issubclass(kind, BaseModel):
        if kind is LearnerCfg:
            yield from (line for each in BUILT_IN.values() for line in keys(each, key))
            return
        if key == "algo":
            key = f"algo[{kind.model_fields['name'].default}]"
        for name, field in kind.model_fields.items():
            inner = f"{key}.{name}".lstrip(".")
            plain = not field.is_required() and not isinstance(field.default, BaseModel)
            yield f"{inner} = {field.default!r}" if plain else inner
            yield from keys(field.annotation, inner)
    else:
        many = typing.get_origin(kind) in (dict, tuple, list)
        for part in typing.get_args(kind):
            yield from keys(part, f"{key}.*" if many else key)


def config_keys():
    yield from keys(Config, "")
    yield from ("defaults", "format")
    yield from keys(TuningCfg, "tuning.*")
    for backend in ("_mujoco", "_mjwarp"):
        options = import_module(f"unisim.{backend}.options").Options
        for field in dataclasses.fields(options):
            yield f"sim.options[{backend[1:]}].{field.name} = {field.default!r}"


def task_entries():
    """A task that builds on one of these names its entries. Their values may be tuned."""
    tables = r"\.(entities|actuators|sensors|actions|commands|terms|rewards|terminations|events"
    for task in built_in_tasks():
        for key in fields(as_tree(load_config([f"task={task}"])), task, "$^", "$^"):
            if re.search(tables + r"|curriculum|scores)\.\w+$", key):
                yield key


def fields(value, key, named=NAMED, opaque=OPAQUE):
    yield key
    if isinstance(value, dict) and not re.search(opaque, key):
        for name, inner in value.items():
            yield from fields(
                inner, f"{key}.{'*' if re.search(named, key) else name}", named, opaque
            )
    elif isinstance(value, list) and not re.search(opaque, key):
        for inner in value:
            yield from fields(inner, f"{key}[]", named, opaque) if isinstance(inner, dict) else ()


def printed(*arguments):
    with redirect_stdout(io.StringIO()) as out:
        main(arguments)
    return out.getvalue()


def json_fields():
    quick = """env.num_envs=4 algo.horizon=8 training.max_env_steps=32 training.threads=1
        env.episode_length_s=0.1 eval.episodes=2 eval.env.episode_length_s=0.1""".split()  # noqa: SIM905
    few = "env.fixed_model_variants.generate.count=2"
    sac = ["algo=sac", "algo.warmup_steps=2", "algo.batch_size=4", "training.max_env_steps=96"]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for run, *more in (["go2_rough"], ["g1_track", *sac], ["tool_lift", "algo=appo", few]):
            printed("train", f"task={run}", f"training.run_dir={run}", *quick, *more)
            for file in ("run_config.json", "summary.json"):
                yield from fields(json.loads(Path(run, file).read_text()), file)
            metrics = json.loads(Path(run, "metrics.jsonl").read_text().splitlines()[-1])
            for name in metrics:
                yield "metrics.jsonl " + re.sub(
                    r"^(reward|termination|curriculum)/.*", r"\1/*", name
                )
            (contract,) = onnx.load(f"{run}/policy.onnx").metadata_props
            yield from fields(json.loads(contract.value), f"policy.onnx {contract.key}")
        for verb, *more in (
            ["eval", "go2_rough"],
            ["bench", "task=cartpole", "env.num_envs=2", "--seconds", "0.1"],
            ["inspect", str(Path(__file__).parents[1] / "examples/pup.urdf")],
            ["inspect", "builtin:cartpole"],
            ["doctor"],
        ):
            yield from fields(json.loads(printed(verb, *more, "--json")), f"{verb} --json")


PARTS = (python_names, terms, commands, config_keys, task_entries, json_fields)


def lines(part):
    return {f"{part.__name__}: {line}" for line in part()}


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.__name__)
def test_the_public_surface_is_what_was_released(part):
    released = PINNED.read_text(encoding="utf-8").splitlines()
    pinned, found = {line for line in released if line.startswith(f"{part.__name__}:")}, lines(part)
    assert sorted(pinned - found) == [], "this breaks users' programs"
    assert sorted(found - pinned) == [], "make it private, or release it by running this file"


if __name__ == "__main__":
    PINNED.touch()
    known = set(PINNED.read_text(encoding="utf-8").splitlines()).union(*map(lines, PARTS))
    PINNED.write_text("".join(f"{line}\n" for line in sorted(known)), encoding="utf-8")
