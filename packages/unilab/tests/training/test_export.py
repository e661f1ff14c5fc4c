"""The ONNX file: that it acts as the checkpoint does, and that its metadata is the env's truth."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from unilab.base.errors import RunError
from unilab.export import graph
from unilab.export.contract import describe
from unilab.rl import EnvShape
from unilab.rl.algos.appo import AppoCfg
from unilab.rl.algos.ppo import PpoCfg
from unilab.rl.algos.sac import SacCfg
from unilab.rl.networks import ACTIVATIONS, Normalizer
from unilab.runs.checkpoints import checkpoints_in
from unilab.runs.run_folder import RunFolder
from unilab.training.evaluation import trained

# Joints are a, b, c, d in the file; actuators c, d, a, b; and the action takes b, a, then c.
ARM = """<mujoco><compiler angle="radian"/><default><geom size="0.05" contype="0"/></default>
<worldbody><body><geom/>
  <body pos="0 0 .1"><joint name="a" range="-1 1" armature="0.1"/><geom/>
  <body pos="0 0 .1"><joint name="b" range="-2 2" armature="0.2" actuatorfrcrange="-4 4"/><geom/>
  <body pos="0 0 .1"><joint name="c" armature="0.3"/><geom/>
  <body pos="0 0 .1"><joint name="d" armature="0.4"/><geom/></body></body></body></body>
</body></worldbody>
<actuator>
  <motor name="C" joint="c" gear="-2" ctrlrange="-1 3"/>
  <position name="D" joint="d" kp="40"/>
  <position name="A" joint="a" kp="10" kv="1" forcerange="-5 5" ctrlrange="-0.9 0.9"/>
  <position name="B" joint="b" kp="20" kv="2" forcerange="-6 6"/>
</actuator></mujoco>"""
TASK = """
env:
  substeps: 5
  physics: {timestep_s: 0.002, integrator: implicitfast}
  scene: {entities: {robot: {source: arm.xml, joint_pos: {a: 0.1, b: 0.2, d: 0.4}}}}
  actions:
    servos:
      func: joint_position
      params: {joints: [b, a], scale: 0.7, centre: {a: 0.5}, clip: 2, within_limits: true,
               smoothing: 0.25}
    joint_torque: {params: {joints: c, scale: 3}}
  commands:
    gait: {func: gait_clock, params: {frequency_hz: 1.5}}
  observations:
    actor:
      terms:
        joint_pos_rel: {params: {joints: [d, "[ab]"]}, scale: 2, clip: [-0.02, 0.03], history: 3}
        joint_vel: {scale: 0.1}
  rewards:
    action_l2: {weight: -1}
  events:
    randomize_pd_gains: {mode: startup, params: {stiffness: {scale: [2, 3]}}}
"""


@pytest.fixture
def arm(write):
    write("arm.xml", ARM)
    return write("arm.yaml", TASK)


@pytest.fixture
def train(cli, quick):
    def run(*overrides):
        code, _, errors = cli("train", *quick, "training.run_dir=run", *overrides)
        assert code == 0, errors
        return errors

    return run


def act(model, observations):
    return onnxruntime.InferenceSession(model).run(None, {"observation": observations.numpy()})[0]


def contract_of(path="run/policy.onnx"):
    metadata = onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map
    return json.loads(metadata["unilab"], parse_constant=pytest.fail)


def summary():
    return json.loads(Path("run/summary.json").read_text())


def seasoned_actor(algo):
    rng = torch.Generator().manual_seed(0)
    actor = algo.make_actor(EnvShape(1, 3, {"actor": 5}, torch.device("cpu")), rng).requires_grad_(
        False
    )
    for parameter in actor.layers.parameters():
        parameter.normal_(0, 0.3, generator=rng)
    actor.normalizer.update(7 + 0.2 * torch.randn(100, 5, generator=rng))
    return actor


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("algo", [PpoCfg, AppoCfg, SacCfg])
def test_pitfall_20_the_file_acts_on_raw_observations_in_any_batch_size(algo, activation):
    actor = seasoned_actor(algo(activation=activation, actor_hidden=(16, 200)))
    model = graph.to_onnx(actor, 3, {"key": "välue"})
    onnx.checker.check_model(parsed := onnx.load_from_string(model), full_check=True)
    assert parsed.metadata_props[0].value == "välue"
    for size in (1, 3, 1000):
        raw = 7 + torch.randn(size, 5, generator=torch.Generator().manual_seed(size))
        np.testing.assert_allclose(act(model, raw), actor(raw), atol=1e-4)
    assert (actor(raw) - actor.layers(raw)[:, :3]).abs().max() > 0.1


def test_pitfall_20_a_file_that_differs_from_the_policy_is_refused(monkeypatch):
    actor = seasoned_actor(PpoCfg())
    with monkeypatch.context() as patch, pytest.raises(RunError, match="actions are off by"):
        patch.setattr(Normalizer, "forward", lambda self, x: (x - self.mean) / self.spread)
        graph.to_onnx(actor, 3, {})
    actor.layers[0].bias[0] = torch.nan
    with pytest.raises(RunError, match="not finite"):
        graph.to_onnx(actor, 3, {})


def test_pitfall_21_the_contract_is_in_the_actions_order_and_nominal(arm, train):
    train(f"task={arm}", "eval.env.commands.gait.resample_s=[1,2]")
    contract = contract_of()
    servos, torque = contract["actions"]
    assert servos["actuators"] == {
        "names": ["B", "A"],
        "entities": ["robot", "robot"],
        "joint_names": ["b", "a"],
        "kinds": ["position", "position"],
        "stiffness": [20, 10],
        "damping": [2, 1],
        "gear": [1, 1],
        "control_limits": [[None, -0.9], [None, 0.9]],
        "effort_limits": [[-4, -5], [4, 5]],
        "no_load_speed": [None, None],
        "stall_effort": [None, None],
        "filter_s": [0, 0],
        "delay_s": [0, 0],
        "linkages": [None, None],
    }
    processing = [servos[key] for key in ("centre", "scale", "clip", "smoothing", "target_limits")]
    assert processing == [[0.2, 0.5], 0.7, 2, 0.25, [[-2, -1], [2, 1]]]
    assert [torque[key] for key in ("func", "start", "size", "scale")] == ["joint_torque", 2, 1, 3]
    assert torque["actuators"]["effort_limits"] == [[-6], [2]]
    robot = contract["entities"]["robot"]
    assert (robot["joint_names"], robot["default_joint_pos"]) == (list("abcd"), [0.1, 0.2, 0, 0.4])
    assert robot["armature"] == [0.1, 0.2, 0.3, 0.4]
    assert robot["idle_actuators"]["stiffness"] == [40]
    assert (contract["format"], contract["control_hz"], contract["variants"]) == (1, 100, {})
    assert contract["commands"]["gait"] == {
        "func": "gait_clock",
        "params": {"frequency_hz": 1.5, "rests_with": None, "rest_below": 0.05},
        "size": 2,
        "resample_s": None,  # the training's, not the evaluation's
    }


def test_the_contract_alone_rebuilds_the_observations(arm, make):
    env = make(arm, envs=1)
    contract, robot, past = describe(env), env.scene["robot"], []
    for _ in range(4):
        seen = env.step(torch.tensor([[1.0, -1.0, 1.0]])).observations["actor"][0]
        offsets = robot.joint_pos[0] - torch.tensor([0.1, 0.2, 0, 0.4])
        past.append({"joint_pos_rel": offsets, "joint_vel": robot.joint_vel[0].clone()})
    rebuilt = torch.full_like(seen, torch.nan)
    for term in contract["observations"]:
        places = ["abcd".index(name) for name in term["joint_names"]]
        values = torch.cat([state[term["func"]][places] for state in past[-term["history"] :]])
        values = values.clamp(*term["clip"]) if term["clip"] else values
        rebuilt[term["start"] :][: term["size"] * term["history"]] = term["scale"] * values
    torch.testing.assert_close(rebuilt, seen)


def test_variants_that_differ_are_each_described(arm, write, train):
    for name, text in {"one": ARM, "same": ARM, "stiff": ARM.replace('kp="20"', 'kp="25"')}.items():
        write(f"arms/{name}.xml", text)
    catalog = "env.fixed_model_variants={entity:robot,glob:'arms/*.xml'}"
    assert "variants differ" in train(f"task={arm}", catalog)
    contract = contract_of()
    assert contract["variant"] == "one" and list(contract["variants"]) == ["stiff"]
    stiff = contract | contract["variants"]["stiff"]
    gains = [each["actions"][0]["actuators"]["stiffness"] for each in (contract, stiff)]
    assert gains == [[20, 10], [25, 10]]


def test_terms_of_your_own_are_named_by_path_with_their_parameters(arm, write, make):
    terms = """
        import unilab

        def height(env, joints=("anything",), limit=float("inf"), how=len):
            return env.scene["robot"].joint_pos[:, :2]

        class Hold(unilab.ActionTerm):
            def __init__(self, env, gain=2):
                self.dim, self.actuators = 1, env.scene["robot"].actuators_of(["d"])

            def __call__(self, env, action):
                return action
        """
    write("my_terms.py", terms)
    own = [
        "env.observations.actor.terms.h.func=my_terms.height",
        "env.actions.h.func=my_terms.Hold",
    ]
    contract = json.loads(json.dumps(describe(make(arm, *own))), parse_constant=pytest.fail)
    seen, done = contract["observations"][-1], contract["actions"][-1]
    assert (seen["func"], seen["start"], seen["size"]) == ("my_terms.height", 13, 2)
    assert seen["params"] == {"joints": ["anything"], "limit": None, "how": repr(len)}
    assert (done["func"], done["params"]) == ("my_terms.Hold", {"gain": 2})
    assert done["actuators"]["stiffness"] == [40] and "scale" not in done


def test_a_run_ends_with_its_policy_and_any_checkpoint_can_be_exported(cli, train):
    train("task=cartpole")
    assert summary()["policy"] == "policy.onnx" and contract_of()["env_steps"] == 256
    assert cli("resume", "run", "training.max_env_steps=512")[0] == 0
    assert contract_of()["env_steps"] == 512
    run = RunFolder.open(Path("run"))
    with trained(run, run.evaluation_config([])) as (env, policy, _):
        exported = act("run/policy.onnx", env.observations["actor"])
        np.testing.assert_allclose(exported, policy(env.observations), atol=1e-6)

    shutil.move("run/policy.onnx", "last.onnx")
    assert cli("resume", "run")[0] == 0  # with the budget spent
    first = checkpoints_in(Path("run/checkpoints"))[0]
    code, output, _ = cli("export", first)
    assert code == 0 and contract_of(output.strip())["env_steps"] == 0
    assert cli("export", "run", "--out", "new/a.onnx")[:2] == (0, "new/a.onnx\n")
    files = map(Path, ("last.onnx", "run/policy.onnx", "new/a.onnx"))
    assert len({path.read_bytes() for path in files}) == 1

    code, _, errors = cli("export", "run", "--out", first)
    assert code == 2 and "ends in .onnx" in errors
    assert cli("export", "nowhere")[0] == 2


def test_the_manual_reads_the_file_and_names_every_key(arm, train):
    train(f"task={arm}")
    page = (Path(__file__).parents[4] / "docs/export.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    exec(example.replace("runs/walk", "run"), names := {})
    contract, servos = names["contract"], names["contract"]["actions"][0]
    parts = [
        servos,
        servos["actuators"],
        contract["entities"]["robot"],
        contract["commands"]["gait"],
    ]
    keys = set(contract).union(*parts, *contract["observations"])
    assert names["action"].shape == (1, 3) and keys - set(re.findall(r"`(\w+)`", page)) == set()


def test_a_failed_export_keeps_the_run_and_leaves_no_older_policy(cli, train, monkeypatch):
    train("task=cartpole")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    code, output, errors = cli("resume", "run", "training.max_env_steps=512")
    assert code == 0 and "upright_share" in output and "policy.onnx was not written" in errors
    assert (summary()["policy"], summary()["env_steps"]) == (None, 512)
    assert [path.name for path in Path("run").glob("*.onnx")] == ["older.onnx"]


def test_export_loads_no_exporter_and_switches_telemetry_off_first(train):
    train("task=cartpole")
    script = """if True:
        import os, sys
        from unilab.cli.main import main

        def guard(event, arguments):
            if event == "import" and arguments[0] == "onnxruntime":
                assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"

        sys.addaudithook(guard)
        assert main(["export", "run"]) == 0 and "onnxruntime" in sys.modules
        assert not {"onnx", "onnxscript"} & set(sys.modules)
        """
    plain = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    subprocess.run([sys.executable, "-c", script], env=plain, check=True)
