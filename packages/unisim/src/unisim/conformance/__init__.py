"""The suite that any backend must pass. It needs no test framework and no engine of its own.

    python -m unisim.conformance my_backend

or from pytest:

    @pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
    def test_conformance(check, tmp_path):
        check(Harness("my_backend", tmp_path))

Expected values come from physics worked by hand, or from the same backend given a model file that
states the value outright. A check of something that the backend does not declare raises
`Undeclared`.
"""

from collections.abc import Callable

from unisim.conformance import hardware, randomization, rays, stepping, terrain, variants
from unisim.conformance.harness import Harness, Undeclared

__all__ = ["CHECKS", "Harness", "Undeclared"]

CHECKS: tuple[Callable[[Harness], None], ...] = tuple(
    check
    for module in (stepping, hardware, terrain, randomization, variants, rays)
    for name, check in vars(module).items()
    if name.startswith("check_")
)
