"""The options of the MuJoCo adapter (`sim.options` in unilab). None of them changes the physics."""

from dataclasses import dataclass

from mjbatch import EXECUTORS
from unisim.errors import PlanError

LIMITS = {"threads": 1024, "memory_mb": 16384}


@dataclass(frozen=True)
class Options:
    executor: str = "auto"  #: `exact`, `vector`, or `auto`: vector where it can
    threads: int | None = None  #: Physics threads; by default a share of the usable cores
    memory_mb: int | None = None  #: Room for one world's contacts, on the exact executor

    def __post_init__(self) -> None:
        if self.executor not in EXECUTORS:
            raise PlanError(
                f"the mujoco backend has no executor {self.executor!r}; "
                f"choose from {', '.join(EXECUTORS)}"
            )
