"""Checks the parameters of a function that a config names, and blames its failures on its key."""

import inspect
import sys
import traceback
import typing
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import FrameType, ModuleType
from typing import Any

from pydantic import BaseModel, ConfigDict, create_model

from unilab.base.config_materialization import materialize
from unilab.base.errors import ConfigError, RunError
from unisim import SimError, closest

_LIBRARIES = {"unilab", "torch", "numpy", *sys.stdlib_module_names}


def checked_parameters(
    func: Callable[..., Any], given: tuple[str, ...], params: Mapping[str, Any], key: str
) -> dict[str, Any]:
    """`params` with the defaults filled in. `given` are the first arguments, which we supply."""
    with blaming(key):
        schema = parameter_schema(func, given)
    return dict(materialize(schema, params, f"{key}.params"))


@cache
def parameter_schema(func: Callable[..., Any], given: tuple[str, ...]) -> type[BaseModel]:
    """A model of the function's own parameters, typed by their annotations where they have any."""
    parameters = list(inspect.signature(func).parameters.values())
    if len(parameters) < len(given):
        raise ConfigError(f"{func.__name__} must start with the arguments ({', '.join(given)})")
    module = inspect.getmodule(func)
    fields: dict[str, Any] = {}
    for parameter in parameters[len(given) :]:
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[parameter.name] = (_annotation(parameter, module), default)
    open_ended = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    settings = ConfigDict(
        coerce_numbers_to_str=True,
        extra="allow" if open_ended else "forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
    )
    return create_model("Parameters", __config__=settings, **fields)


def _annotation(parameter: inspect.Parameter, module: ModuleType | None) -> Any:
    if parameter.annotation is parameter.empty:
        return Any
    holder = type("Holder", (), {"__annotations__": {"value": parameter.annotation}})
    try:
        return typing.get_type_hints(holder, {}, vars(module), include_extras=True)["value"]
    except NameError:  # imported only for the type checker
        return Any


@contextmanager
def blaming(key: str) -> Iterator[None]:
    """While building, turn whatever a term raises into a short error that names it."""
    try:
        yield
    except RunError:  # of the run that holds the term
        raise
    except (ConfigError, SimError) as error:
        raise ConfigError(f"{key}: {error}") from error
    except Exception as error:
        frames = list(traceback.walk_tb(error.__traceback__))
        frame, line = ([each for each in frames if _is_the_users(each[0])] or frames)[-1]
        in_text = isinstance(error, SyntaxError) and f"{error.filename}:{error.lineno}"
        place = in_text or f"{frame.f_code.co_filename}:{line}"
        problem = f"{type(error).__name__}: {error}"
        if isinstance(error, AttributeError) and error.name:
            problem += f"; {closest(error.name, [n for n in dir(error.obj) if n[0] != '_'])}"
        raise ConfigError(f"{key} raised {problem}\n  at {place}") from error


def _is_the_users(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package not in _LIBRARIES and not frame.f_code.co_filename.startswith("<")
