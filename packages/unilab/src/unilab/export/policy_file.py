"""Writes a run's policy as an ONNX file. A file appears only whole, and only once it is checked."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unilab.base.errors import RunError
from unilab.base.files import replacing
from unilab.base.process_device import CPU
from unilab.base.threads import one_torch_thread
from unilab.config.loading import checked
from unilab.config.schema import Config
from unilab.config.stored import require_same
from unilab.config.tree import Tree
from unilab.envs.layout import built_layout
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv, build_env
from unilab.export.contract import describe
from unilab.export.graph import open_session, to_onnx
from unilab.export.onnx_format import MEMORY_INPUT, MEMORY_OUTPUT
from unilab.rl.networks import Network
from unilab.runs.policy import Policy, load_policy
from unilab.runs.run_folder import RunFolder

POLICY = "policy.onnx"
METADATA_KEY = "unilab"

_log = logging.getLogger("unilab")


def export(run: RunFolder, path: Path | None = None) -> Path:
    """Without `path`, neither an older checkpoint nor a named one replaces the run's own policy."""
    keep_newer = path is None and run.chosen is None
    path = path or run.path / (f"{run.chosen.stem}.onnx" if run.chosen else POLICY)
    if path.suffix != ".onnx" or path.is_dir():
        raise RunError(f"cannot export to {path}; name a file that ends in .onnx")
    checkpoint = run.load_checkpoint()
    if keep_newer and (steps := _env_steps_of(path)) > checkpoint["env_steps"]:
        raise RunError(
            f"{path} has trained for {steps:,} env steps, and the last checkpoint that can be read "
            f"for {checkpoint['env_steps']:,}, so it is kept; restore the newer checkpoint, or say "
            "where the older policy should go with --out"
        )
    network, contract = described_policy(run, checkpoint)
    content = _with_contract(network, contract)
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    if contract["variants"]:
        _log.info(
            f"The variants differ in pose, gains or limits: {path.name} describes the first, and "
            "the others under `variants`."
        )
    return path


def policy_bytes(run: RunFolder) -> bytes:
    """The file that `export` would write."""
    return _with_contract(*described_policy(run, run.load_checkpoint()))


@one_torch_thread()
def described_policy(run: RunFolder, checkpoint: Tree) -> tuple[Network, Tree]:
    """The actor on the CPU, and its contract."""
    with stored_policy(run, checkpoint) as (cfg, env, policy):
        contract = describe(env, policy.groups)
    if size := policy.network.memory_size:
        memory = {"kind": cfg.algo._memory[0], "size": size}
        contract["memory"] = memory | {"input": MEMORY_INPUT, "output": MEMORY_OUTPUT}
    contract |= {"task": cfg.task, "algo": cfg.algo.name, "env_steps": checkpoint["env_steps"]}
    return policy.network, contract


@contextmanager
def stored_policy(
    run: RunFolder, checkpoint: Tree
) -> Iterator[tuple[Config, ManagerBasedRlEnv, Policy]]:
    """The run's config, its `training_env`, and the checkpoint's policy on the CPU."""
    record = run.record()
    with training_env(cfg := checked(record["config"])) as env:
        require_same(record["layout"], built_layout(env))
        yield cfg, env, load_policy(cfg.algo, env, checkpoint["learner"]["actor"], CPU)


def _with_contract(network: Network, contract: Tree) -> bytes:
    size = sum(action["size"] for action in contract["actions"])
    return to_onnx(network, size, {METADATA_KEY: json.dumps(contract)})


def export_or_warn(run: RunFolder) -> str | None:
    """The file's name, at the end of a run.

    A policy that has trained for longer stays. An older one is set aside if this export fails.
    """
    own, steps = run.path / POLICY, run.load_checkpoint()["env_steps"]
    before = _env_steps_of(own)
    try:
        if before <= steps:
            return export(run).name
        _log.warning(f"{POLICY} has trained for longer, {before:,} env steps, and is kept")
        return export(run, run.path / f"step_{steps:012d}.onnx").name
    except Exception as error:  # whatever it is, the training is worth more
        _log.warning(
            f"{POLICY} was not written ({type(error).__name__}: {error}). The checkpoints are "
            "safe; try again with `unilab export`"
        )
        with suppress(OSError):
            if before < steps:
                own.rename(run.path / (f"step_{before:012d}.onnx" if before else "older.onnx"))
        return None


def _env_steps_of(policy: Path) -> int:
    """Zero for a file that is missing or damaged, and so not worth keeping."""
    try:
        content = policy.read_bytes()
        metadata = open_session(content).get_modelmeta().custom_metadata_map
        return int(json.loads(metadata[METADATA_KEY])["env_steps"])
    except Exception:  # onnxruntime's kinds of error share no other base
        return 0


def training_env(cfg: Config) -> ManagerBasedRlEnv:
    """One env, or one for each variant if their joints can differ.

    The built-in backends compile the same scene, so the one that starts soonest stands for all.
    """
    backend, options = cfg.sim.name, cfg.sim.options
    if backend in ("mujoco", "mjwarp"):
        backend, options = "mujoco", {"executor": "exact", "threads": 1}
    env = build_env(cfg.env.with_envs(1), backend, options)
    catalog = cfg.env.fixed_model_variants
    if catalog is None or not env.scene[catalog.entity].joint_names:
        return env
    env.close()
    names = tuple(dict.fromkeys(catalog.explicit_variant_names or catalog.names))
    once_each = catalog.model_copy(update={"explicit_variant_names": names})
    changes = {"num_envs": len(names), "fixed_model_variants": once_each}
    return build_env(cfg.env.model_copy(update=changes), backend, options)
