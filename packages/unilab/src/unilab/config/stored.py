"""A stored run's config under new overrides, and the overrides that a trained policy forbids."""

from typing import Any

from unilab.base.env_config import enabled
from unilab.base.errors import ConfigError
from unilab.base.ray_config import OPTICS
from unilab.config.loading import checked, evaluation_tree, listed, rays_read
from unilab.config.overrides import Arguments, Override, apply_overrides, parse_overrides
from unilab.config.schema import DEVICE_KEYS, Config
from unilab.config.tree import CATALOG, Tree, merged, walk
from unilab.envs.term_lookup import find_env_terms
from unilab.motion.library import clip_files
from unilab.rl.learner import actor_groups
from unilab.terms.motion.commands import Motion
from unisim import find_backend

_SET_AT_THE_START = (
    "algo.name",
    "algo.actor",
    "algo.critic",
    "algo.actor_hidden",
    "algo.critic_hidden",
    "algo.activation",
    "algo.memory",
    "algo.memory_units",
    "algo.teacher",
    "algo.initial_std",
    "algo.normalize_observations",
    "algo.action_limit",
    "algo.atoms",
    "algo.critics",
    "algo.initial_temperature",
    "training.seed",
    "training.run_dir",
    "training.init_from",
)
_USED_BY_EVALUATION = (
    *("env", "sim", "eval", "camera", "training.seed"),
    *(f"training.{key}" for key in DEVICE_KEYS),
)


def resume_config(stored: Tree, generated: Tree | None, arguments: Arguments) -> Config:
    """`generated` is the `generate` that the stored catalog was listed from, if any."""
    tree, overrides = _begin(stored, arguments)
    cfg = checked(apply_overrides(tree, _on_generated(overrides, generated)), overrides, tree)
    original = checked(stored)
    for name in _SET_AT_THE_START:
        section, key = name.split(".")
        if dict(dict(cfg)[section]).get(key) != dict(dict(original)[section]).get(key):
            raise ConfigError(f"{name} is fixed when a run starts; train a new run to change it")
    require_same(policy_interface(original, critic=True), policy_interface(cfg, critic=True))
    evaluation_tree(cfg.model_dump(mode="json"))
    return cfg


def evaluation_config(stored: Tree, generated: Tree | None, arguments: Arguments = ()) -> Config:
    """The config to evaluate or play with: `env` is the evaluation's, and its catalog is listed.

    Unless the number of episodes is overridden, there is at least one for each variant and clip.
    """
    tree, overrides = _begin(stored, arguments)
    for override in overrides:
        if not any(f"{override.name}.".startswith(f"{used}.") for used in _USED_BY_EVALUATION):
            checked(apply_overrides(tree, [override]), [override], tree)  # a misspelling says more
            raise ConfigError(f"{override.name} has no effect on a trained policy; leave it out")
    protocol = [override for override in overrides if override.key[0] == "eval"]
    others = [override for override in overrides if override.key[0] != "eval"]
    changed = checked(apply_overrides(tree, protocol), protocol, tree)
    tree = evaluation_tree(changed.model_dump(mode="json"))
    cfg = listed(checked(apply_overrides(tree, _on_generated(others, generated)), others, tree))
    require_same(policy_interface(checked(stored)), policy_interface(cfg))

    counted = any(override.name in ("eval.episodes", "env.num_envs") for override in overrides)
    if counted:
        return cfg
    commands = find_env_terms(cfg.env).commands.values()
    sources = [spec.params["motion_file"] for spec in commands if spec.func is Motion]
    episodes = max([cfg.env.num_envs, *(len(clip_files(source)) for source in sources)])
    if (catalog := cfg.env.fixed_model_variants) is not None:
        episodes = len(catalog.explicit_variant_names) or max(episodes, len(catalog.names))
    return cfg.model_copy(update={"env": cfg.env.model_copy(update={"num_envs": episodes})})


def require_same(trained: Tree, now: Tree) -> None:
    """Refuse any difference between two descriptions of what a policy sees and does."""
    before, after = dict(walk(trained)), dict(walk(now))
    for key in [*before, *after]:
        old, new = before.get(key, "absent"), after.get(key, "absent")
        if isinstance(old, dict) and isinstance(new, dict):
            old, new = [name for name in old if name in new], [name for name in new if name in old]
        elif isinstance(old, dict) or isinstance(new, dict):
            old, new = ("present" if isinstance(side, dict) else side for side in (old, new))
        if old != new:
            raise ConfigError(
                f"{'.'.join(key)} was {old} in training and would be {new}. A trained policy needs "
                "the same observations, actions and control rate; leave the override out, or train "
                "a new run"
            )


def _begin(stored: Tree, arguments: Arguments) -> tuple[Tree, list[Override]]:
    choices, overrides = parse_overrides(arguments)
    for group, own in (("task", stored["task"]), ("algo", stored["algo"]["name"])):
        if choices.get(group, own) != own:
            raise ConfigError(f"this run has {group}={own}, which cannot change; train a new run")
    if "sim" in choices:
        stored = stored | {"sim": {"name": find_backend(choices["sim"]).name, "options": {}}}
    return stored, overrides


def _on_generated(overrides: list[Override], generated: Tree | None) -> list[Override]:
    """Let an override of one key of `generate` start from the run's other keys."""
    key = ("env", CATALOG, "generate")
    if generated and any(value for o in overrides for k, value in walk(o.layer) if k == key):
        return [Override(key, generated), *overrides]
    return overrides


def policy_interface(cfg: Config, critic: bool = False) -> Tree:
    """The settings behind what the policy sees and does, and what the `critic` sees too."""
    terms, env, rays = find_env_terms(cfg.env), dict[str, Any](), dict[str, Any]()
    env["actions"] = {
        name: {"func": spec.func.__name__, "params": dict(spec.params)}
        for name, spec in terms.actions.items()
    }
    for name, specs in terms.observations.items():
        settings = {
            term: spec.cfg.model_dump(include={"scale", "clip", "history"})
            | {"func": spec.func.__name__, "params": dict(spec.params)}
            for term, spec in specs.items()
        }
        if critic or name in actor_groups(cfg.algo):
            env = merged(env, {"observations": {name: {"terms": settings}}})
            rays |= {n: s.model_dump(include=set(OPTICS)) for n, s in rays_read(cfg.env, specs)}
    entities = enabled(cfg.env.scene.entities)
    poses = {name: {"joint_pos": e.joint_pos} for name, e in entities.items() if e.joint_pos}
    return {"env": env | {"scene": {"entities": poses, "ray_sensors": rays}}}
