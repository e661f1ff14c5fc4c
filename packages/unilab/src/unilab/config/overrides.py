"""Command-line overrides, in Hydra's grammar. Any key of the schema can be set without a `+`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from unilab.base.errors import ConfigError
from unilab.config.paths import absolute
from unilab.config.tree import (
    Key,
    Tree,
    is_path,
    map_paths,
    merged,
    nested,
    walk,
    with_one_catalog_form,
)
from unilab.config.yaml_files import MAX_DEPTH, parse_yaml
from unisim import closest

GROUPS = ("task", "algo", "sim")


@dataclass(frozen=True)
class Override:
    """Paths in `value` are absolute."""

    key: Key
    value: Any

    @property
    def name(self) -> str:
        return ".".join(self.key)

    @property
    def layer(self) -> Tree:
        return with_one_catalog_form(nested(self.key, self.value))


Arguments = Sequence[str | tuple[str, Any]]
"""Each is a word of a command line, or a key with its value from Python."""

Overrides = Sequence[str] | Mapping[str, Any]


def as_arguments(overrides: Overrides) -> Arguments:
    """Only the outermost keys of a dict are split at dots."""
    if isinstance(overrides, str):
        raise TypeError(f"overrides is a dict or a list of strings; write [{overrides!r}]")
    if not isinstance(overrides, Mapping):
        return list(overrides)
    arguments: list[str | tuple[str, Any]] = []
    for name, given in overrides.items():
        try:
            value, key = json.loads(json.dumps(given, default=_plain)), name.strip()
        except (AttributeError, TypeError, ValueError):
            raise ConfigError(
                f"cannot set {name!r} to {given!r}; give numbers, text, paths, lists and dicts, "
                'as in {"env.num_envs": 64}'
            ) from None
        arguments.append(
            f"{key}={value}" if key in GROUPS and isinstance(value, str) else (key, value)
        )
    return arguments


def as_word(argument: str | tuple[str, Any]) -> str:
    return argument if isinstance(argument, str) else f"{argument[0]}={json.dumps(argument[1])}"


def parse_overrides(arguments: Arguments) -> tuple[dict[str, str], list[Override]]:
    """The choices of groups, and the other overrides in order. `~key` is `key=null`."""
    choices, overrides = {}, []
    for argument in arguments:
        if not isinstance(argument, str):
            overrides.append(_with_absolute_paths(tuple(argument[0].split(".")), argument[1]))
            continue
        name, equals, text = argument.lstrip("+").partition("=")
        if name.startswith("~"):
            name, equals, text = name[1:], "=", "null"
        key = tuple(name.strip().split("."))
        if not equals or not all(key) or key[MAX_DEPTH:]:
            raise ConfigError(
                f"{argument!r} is not key=value, such as task=cartpole or env.num_envs=64"
            )
        if name in GROUPS:
            choices[name] = _unquoted(text)
            continue
        if text != "null" and (is_path(key) or key[-3::2] == ("variants", "name")):
            value: Any = _unquoted(text)
        elif key[-1] == "explicit_variant_names" and text.startswith("[") and "${" not in text:
            value = parse_yaml(f"{key[-1]}: {text}", name)[key[-1]]  # 1_2 is no number here
        else:
            value = _parse_value(name, text)
        overrides.append(_with_absolute_paths(key, value))
    return choices, overrides


def _plain(value: Any) -> Any:
    """For a path, an array or a tensor."""
    return fspath(value) if isinstance(value, PathLike) else value.tolist()


def _with_absolute_paths(key: Key, value: Any) -> Override:
    return Override(key, map_paths(value, lambda k, text: absolute(k, text, Path.cwd()), key))


def apply_overrides(tree: Tree, overrides: Sequence[Override]) -> Tree:
    for override in overrides:
        tree = _with_item(tree, override) or merged(tree, override.layer)
    return tree


def require_known_nulls(overrides: Sequence[Override], before: Tree, tables: set[Key]) -> None:
    """Switching off a term that does not exist is a misspelling. `tables` are the tables' keys."""
    known = {key for key, _ in walk(before)}
    for override in overrides:
        for key, value in walk(override.layer):
            if value is None and key[:-1] in tables and key not in known:
                siblings = [other[-1] for other in known if other[:-1] == key[:-1]]
                hint = closest(key[-1], sorted(siblings))
                raise ConfigError(f"there is no {'.'.join(key)} to switch off; {hint}")
            known.add(key)


def _with_item(tree: Tree, override: Override) -> Tree | None:
    """The tree after an override of one item of a list, such as `pos.2=0.4`; None for any other."""
    node: Any = tree
    for depth, step in enumerate(override.key):
        if isinstance(node, list):
            if not step.isdecimal() or int(step) >= len(node):
                raise ConfigError(f"{override.name}: that list has items 0 to {len(node) - 1}")
            items = list(node)
            items[int(step)] = merged(
                items[int(step)], nested(override.key[depth + 1 :], override.value)
            )
            changed: Tree = merged(tree, nested(override.key[:depth], items))
            return changed
        node = node.get(step) if isinstance(node, dict) else None
    return None


def _parse_value(name: str, text: str) -> Any:
    try:
        parsed = OverridesParser.create().parse_override(f"key={text}")
    except (HydraException, ValueError):
        # The grammar has no room for accents or quoted keys; YAML does.
        return parse_yaml(text, name) if text.lstrip().startswith(("[", "{")) else text
    if parsed.is_sweep_override():
        raise ConfigError(
            f"{name}={text} gives several values; write a list as [{text}], or sweep over them "
            "with `unilab train --multirun`"
        )
    return parsed.value()


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
