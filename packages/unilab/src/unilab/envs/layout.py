"""What only a built env can tell of a policy's inputs and outputs."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unisim import BackendInfo


def built_layout(env: ManagerBasedRlEnv) -> dict[str, Any]:
    return {
        "step_dt": round(env.step_dt, 12),
        "joints": {n: list(e.joint_names) for n, e in env.scene.entities.items() if e.joint_names},
        "actions": {
            name: [actuator.joint or actuator.name for actuator in term.actuators]
            for name, term in env.actions.terms.items()
        },
        "observations": env.observer.term_sizes,
    }


def of_groups(layout: dict[str, Any], groups: Collection[str]) -> dict[str, Any]:
    """A layout with only these groups of observations."""
    return layout | {
        "observations": {g: s for g, s in layout["observations"].items() if g in groups}
    }


@dataclass(frozen=True)
class BuiltEnv:
    """What a run's record needs of its env, which may live in another process."""

    layout: dict[str, Any]
    info: BackendInfo
    transfer: str

    @classmethod
    def of(cls, env: ManagerBasedRlEnv) -> Self:
        return cls(built_layout(env), env.backend.info, env.bridge.transfer.label)
