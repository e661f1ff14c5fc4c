"""Turns composed config (plain dicts and lists) into frozen types, or says what is wrong."""

import reprlib
import typing
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from unilab.base.errors import ConfigError
from unisim import closest

Model = TypeVar("Model", bound=BaseModel)

_MAX_PROBLEMS = 5


def materialize(model: type[Model], data: Mapping[str, Any], where: str = "") -> Model:
    """Validate `data` as `model`. `where` is its key in the whole config, for messages."""
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        errors = failure.errors()
    # A misspelt key also leaves the right one missing; the misspelling is the news.
    errors = [error for error in errors if error["type"] == "extra_forbidden"] or errors
    problems: dict[str, str] = {}
    for error in errors:
        key = ".".join([*filter(None, [where]), *_path(data, error)]) or "the config"
        problems.setdefault(key, _explain(model, key, error))
    lines = list(problems.values())[:_MAX_PROBLEMS]
    if len(problems) > _MAX_PROBLEMS:
        lines.append(f"and {len(problems) - _MAX_PROBLEMS} more")
    raise ConfigError("\n".join(lines))


def _path(data: Any, error: ErrorDetails) -> Iterator[str]:
    """The error's location, without the labels that pydantic gives the branches of a union."""
    for index, step in enumerate(error["loc"]):
        if isinstance(data, list | tuple):
            data = dict(enumerate(data))
        if isinstance(data, Mapping) and step in data:
            data = data[step]
        elif not (error["type"] == "missing" and index == len(error["loc"]) - 1):
            continue
        yield str(step)


def _explain(model: type[BaseModel], key: str, error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        *parents, name = error["loc"]
        known = _keys_at(model, parents)
        hint = ". A term's own arguments go under `params`" if "params" in known else ""
        return f"unknown key {key}; {closest(str(name), known)}{hint}"
    if error["type"] == "missing":
        hint = ", or build on a task with `defaults: [go2_walk]`" if key == "env.scene" else ""
        return f"{key} is missing; set it{hint}"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    message = message.partition(", unable to")[0]
    if error["type"] in ("model_type", "dict_type"):
        keys = ", ".join(_keys_at(model, list(error["loc"])))
        message = "it should be a mapping of keys to values" + (keys and f"; its keys are {keys}")
    elif error["type"] == "tuple_type":
        message = "it should be a list, such as [a, b]"
    if isinstance(error["input"], Mapping):
        return f"{key}: {message}"
    return f"{key} is {reprlib.repr(error['input'])}, but {message}"


def _keys_at(annotation: Any, path: list[str | int]) -> list[str]:
    """The keys that the schema allows at `path` below `annotation`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        if not path:
            return list(fields)
        field = fields.get(str(path[0]))
        return _keys_at(field.annotation, path[1:]) if field else []
    below = path[1:] if typing.get_origin(annotation) in (dict, tuple) else path
    return [key for inner in typing.get_args(annotation) for key in _keys_at(inner, below)]
