"""`training.init_from`: a new run whose policy begins as another run's."""

import copy
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from unilab.base.errors import ConfigError, naming
from unilab.base.ray_config import OPTICS
from unilab.config.schema import Config
from unilab.config.tree import Tree
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unilab.export.contract import describe
from unilab.export.policy_file import stored_policy, training_env
from unilab.rl.grafting import Labels, Unit, graft
from unilab.rl.learner import Learner, actor_groups
from unilab.rl.networks import Network
from unilab.runs.run_folder import RunFolder
from unilab.runs.trust import ForeignCode
from unilab.terms.actions import DifferentialIk
from unilab.terms.motion.commands import Motion

_log = logging.getLogger("unilab")


@dataclass(frozen=True)
class Donor:
    """`origin` is for the new run's record."""

    network: Network
    labels: Labels
    step_dt: float
    origin: Tree


def read_donor(cfg: Config, foreign_code: ForeignCode) -> Donor | None:
    """This enters the donor's run."""
    if cfg.training.init_from is None:
        return None
    with naming("training.init_from"):
        run = RunFolder.open(cfg.training.init_from, foreign_code)
        with stored_policy(run, saved := run.load_checkpoint()) as (own, env, policy):
            if cfg.algo.normalize_observations and not own.algo.normalize_observations:
                raise ConfigError(
                    "its inputs are not normalized; set algo.normalize_observations=false"
                )
            origin = {"run": run.path.name, "task": own.task, "env_steps": saved["env_steps"]}
            return Donor(policy.network, _labels(env, policy.groups), env.step_dt, origin)


def start_from(donor: Donor, cfg: Config, learner: Learner) -> None:
    """Only the policy is taken. The critic, the optimizer and the exploration start afresh."""
    with training_env(cfg) as env:
        labels, step_dt = _labels(env, actor_groups(cfg.algo)), env.step_dt
    actor = copy.deepcopy(learner.parts["actor"]).cpu()
    with naming("training.init_from"):
        graft(donor.network, donor.labels, actor, labels)
    if abs(step_dt - donor.step_dt) > 1e-9:
        _log.warning(f"the policy acted at {1 / donor.step_dt:g} Hz, and now at {1 / step_dt:g}")
    learner.load_state_dict(learner.state_dict() | {"actor": actor.state_dict()})
    added = len(labels.joined) - len(donor.labels.joined)
    _log.info(f"Starting from the policy of {donor.origin['run']}, with {added} new inputs.")


def _labels(env: ManagerBasedRlEnv, groups: Sequence[str]) -> Labels:
    """Joints and bodies go by their names, since another file may have another order."""
    contract = describe(env, groups)
    actions = {label: unit for term in contract["actions"] for label, unit in _actions(env, term)}
    inputs: dict[str, dict[str, Unit]] = {group: {} for group in groups}
    for term in contract["observations"]:
        parts = actions if term["func"] == "last_action" else _parts(env, term, contract)
        for age in reversed(range(term["history"])):
            what = f"the observation {term['group']}.{term['name']} ({_meaning(term, contract)})"
            what += f", {age} steps ago" * bool(age)
            inputs[term["group"]] |= {
                f"{what}: {part}": Unit(size / (term["scale"] or 1.0), origin)
                for part, (size, origin) in parts.items()
            }
    sizes = sum(map(len, inputs.values())), len(actions)
    if sizes != (sum(env.observation_dims[group] for group in groups), env.action_dim):
        raise ConfigError("some inputs or actions cannot be told apart; name every joint and body")
    return Labels(inputs, actions)


def _actions(env: ManagerBasedRlEnv, term: Tree) -> Iterator[tuple[str, Unit]]:
    table, size, scale = term["actuators"], term["size"], term["params"].get("scale")
    scale = scale if isinstance(scale, int | float) and scale else 1.0
    drives = list(zip(table["entities"], table["joint_names"], table["names"], strict=True))
    labels = [f"the {term['func']} action on {joint or name} of {e}" for e, joint, name in drives]
    if isinstance(ik := env.actions.terms[term["name"]], DifferentialIk):
        frame = term["params"].get("frame")
        labels = [f"{x} of the action {term['name']}, in the {frame}'s frame" for x in ik.axes]
    elif size != len(labels) and term["func"] != "motion_joint_position":
        labels = [f"{part} of the action {term['name']}" for part in _numbered(size)]
    for label, centre in zip(labels[:size], term.get("centre", [0.0] * size), strict=False):
        yield label, Unit(scale, centre)


def _meaning(term: Tree, contract: Tree) -> str:
    """Its function, and those of its settings that `_parts` does not account for."""
    own = {"joints", "bodies", "x", "y", "points"} if term["func"] == "height_scan" else {"joints"}
    settings = {key: value for key, value in term["params"].items() if key not in own}
    if term["func"] == "sensor" and (rays := contract.get("ray_sensors", {}).get(settings["name"])):
        settings |= {key: rays[key] for key in OPTICS}
    return ", ".join([term["func"], *(f"{key}={value}" for key, value in settings.items())])


def _parts(env: ManagerBasedRlEnv, term: Tree, contract: Tree) -> dict[str, Unit]:
    params, size, joints = term["params"], term["size"], term.get("joint_names")
    names = _numbered(size)
    match term["func"]:
        case "joint_pos_rel":
            robot = contract["entities"][params["entity"]]
            pose = dict(zip(robot["joint_names"], robot["default_joint_pos"], strict=True))
            return {joint: Unit(origin=pose[joint]) for joint in term["joint_names"]}
        case "joint_target_error":
            (action,) = (each for each in contract["actions"] if each["name"] == params["action"])
            joints = action.get("joint_names", action["actuators"]["joint_names"])
        case "generated_commands" if isinstance(clip := env.commands[params["command"]], Motion):
            joints = clip.robot.joint_names
        case "height_scan":
            entity = env.scene[params["entity"]]
            bodies = [entity.layout.bodies[i].name for i in entity.find("body", params["bodies"])]
            grid = [
                np.linspace(low, high, count) if count > 1 else [(low + high) / 2]
                for (low, high), count in zip(
                    (params["x"], params["y"]), params["points"], strict=True
                )
            ]
            points = product(bodies or ["the root"], *grid)
            names = [f"({x:z.3f}, {y:z.3f}) from {body}" for body, x, y in points]
    if joints:
        names = [joint + "'" * block for block in range(size // len(joints)) for joint in joints]
    return dict.fromkeys(names, Unit())


def _numbered(size: int) -> list[str]:
    """With the size, since the numbers of a term that has grown may mean anything."""
    return [f"number {index + 1} of {size}" for index in range(size)]
