"""The options of the MuJoCo Warp adapter (`sim.options` in unilab). None changes the physics."""

from dataclasses import dataclass

LIMITS = {"contacts_per_env": 2**16, "constraints_per_env": 2**16, "overflow_interval": 10_000}


@dataclass(frozen=True)
class Options:
    contacts_per_env: int | None = None  #: Mean room for contacts; by default from the model
    constraints_per_env: int | None = None  #: Room for constraint rows, likewise
    overflow_interval: int = 50  #: Steps between two looks at whether either was too small
    deterministic: bool = False  #: A fixed order of contacts and sums, which a CPU has anyway
