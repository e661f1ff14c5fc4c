"""Refuses, with its fix, what needs an extra that is not installed."""

from importlib.util import find_spec

from unilab.base.errors import RunError


def require_extra(extra: str, what: str, *modules: str) -> None:
    # A folder of a module's name, such as W&B leaves, imports as a package without an origin.
    if not all((spec := find_spec(module)) and spec.origin for module in modules):
        raise RunError(
            f'{what} needs the extra "{extra}"; in the checkout, run: pip install ".[{extra}]"'
        )
