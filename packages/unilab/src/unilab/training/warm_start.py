"""`training.init_from`: a new run whose policy begins as another run's."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from unilab.base.errors import ConfigError, RunError
from unilab.base.process_device import CPU
from unilab.config.loading import checked
from unilab.config.schema import Config
from unilab.config.stored import require_same
from unilab.config.tree import Tree
from unilab.envs.layout import built_layout
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unilab.export.contract import describe
from unilab.export.policy_file import training_env
from unilab.rl.grafting import Labels, graft
from unilab.rl.learner import Learner, actor_groups
from unilab.rl.networks import Network
from unilab.runs.policy import load_policy
from unilab.runs.run_folder import RunFolder
from unilab.terms.motion.commands import Motion

_log = logging.getLogger("unilab")


@dataclass(frozen=True)
class Donor:
    """`origin` is for the new run's record."""

    network: Network
    labels: Labels
    step_dt: float
    origin: Tree


def read_donor(cfg: Config) -> Donor | None:
    """This enters the donor's run."""
    if cfg.training.init_from is None:
        return None
    try:
        run = RunFolder.open(cfg.training.init_from)
        record, saved = run.record(), run.load_checkpoint()
        own = checked(record["config"], [], record["config"])
        with training_env(own) as env:
            require_same(record["layout"], built_layout(env))
            policy = load_policy(own.algo, env, saved["learner"]["actor"], CPU)
            origin = {"run": run.path.name, "task": own.task, "env_steps": saved["env_steps"]}
            return Donor(policy.network, _labels(env, policy.groups), env.step_dt, origin)
    except (ConfigError, RunError) as error:
        raise ConfigError(f"training.init_from: {error}") from error


def start_from(donor: Donor, cfg: Config, learner: Learner) -> None:
    """Only the policy is taken. The critic, the optimizer and the exploration start afresh."""
    with training_env(cfg) as env:
        labels, step_dt = _labels(env, actor_groups(cfg.algo)), env.step_dt
    actor = copy.deepcopy(learner.parts["actor"]).cpu()
    try:
        graft(donor.network, donor.labels, actor, labels)
    except ConfigError as error:
        raise ConfigError(f"training.init_from: {error}") from error
    if abs(step_dt - donor.step_dt) > 1e-9:
        _log.warning(f"the policy acted at {1 / donor.step_dt:g} Hz, and now at {1 / step_dt:g}")
    learner.load_state_dict(learner.state_dict() | {"actor": actor.state_dict()})
    added = len(labels.joined) - len(donor.labels.joined)
    _log.info(f"Starting from the policy of {donor.origin['run']}, with {added} new inputs.")


def _labels(env: ManagerBasedRlEnv, groups: Sequence[str]) -> Labels:
    """Joints and bodies go by their names, since another file may have another order."""
    contract, actions = describe(env, groups), dict[str, float]()
    for term in contract["actions"]:
        table = term["actuators"]
        names = [
            joint or name for joint, name in zip(table["joint_names"], table["names"], strict=True)
        ]
        is_each = term["size"] == len(names) or term["func"] == "motion_joint_position"
        for part in (names if is_each else _numbered(term["size"]))[: term["size"]]:
            scale = term.get("scale", term["params"].get("scale"))
            actions[
                f"the {term['func']} action on {part}"
                if is_each
                else f"{part} of the action {term['name']}"
            ] = scale if isinstance(scale, int | float) and scale else 1.0
    inputs: dict[str, dict[str, float]] = {group: {} for group in groups}
    for term in contract["observations"]:
        parts = dict.fromkeys(_parts(env, term, contract), 1.0)
        if term["func"] == "last_action":
            parts = {name: 1 / scale for name, scale in actions.items()}
        for age in reversed(range(term["history"])):
            what = f"the observation {term['group']}.{term['name']} ({term['func']})"
            what += f", {age} steps ago" * bool(age)
            inputs[term["group"]] |= {
                f"{what}: {part}": factor * (term["scale"] or 1.0) for part, factor in parts.items()
            }
    return Labels(inputs, actions)


def _parts(env: ManagerBasedRlEnv, term: Tree, contract: Tree) -> list[str]:
    params, size, joints = term["params"], term["size"], term.get("joint_names")
    if term["func"] == "joint_target_error":
        (action,) = (each for each in contract["actions"] if each["name"] == params["action"])
        joints = action.get("joint_names", action["actuators"]["joint_names"])
    if term["func"] == "generated_commands":
        command = env.commands[params["command"]]
        joints = command.robot.joint_names if isinstance(command, Motion) else None
    if joints:
        return [joint + "'" * block for block in range(size // len(joints)) for joint in joints]
    if term["func"] == "height_scan" and params["bodies"]:
        robot = env.scene[params["entity"]]
        bodies = [robot.layout.bodies[place].name for place in robot.find("body", params["bodies"])]
        return [f"{body}, {part}" for body in bodies for part in _numbered(size // len(bodies))]
    return _numbered(size)


def _numbered(size: int) -> list[str]:
    """With the size, since the numbers of a term that has grown may mean anything."""
    return [f"number {index + 1} of {size}" for index in range(size)]
