"""Config as nested dicts and lists, before it has types: merging it, and finding its paths."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from unilab.base.variants import CATALOG_FORMS

Tree = dict[str, Any]
Key = tuple[str, ...]

CATALOG = "fixed_model_variants"
TEACHER, _INIT_FROM = ("algo", "teacher"), ("training", "init_from")


def nested(key: Key, value: Any) -> Any:
    """("a", "b"), 1 -> {"a": {"b": 1}}"""
    return {key[0]: nested(key[1:], value)} if key else value


def merged(base: Any, change: Any) -> Any:
    """`change` laid over `base`. Mappings merge; anything else replaces."""
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    return base | {key: merged(base.get(key), value) for key, value in change.items()}


def walk(tree: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Every entry of every mapping, outer ones first."""
    if isinstance(tree, Mapping):
        for name, value in tree.items():
            yield (*key, str(name)), value
            yield from walk(value, (*key, str(name)))


def is_path(key: Key) -> bool:
    match key:
        case (*_, "entities", _, "source") | (*_, "source_model_file") | (*_, "motion_file"):
            return True
    return key[-2:] in ((CATALOG, "glob"), ("training", "run_dir")) or key in (TEACHER, _INIT_FROM)


def map_paths(tree: Any, change: Callable[[Key, str], str], key: Key = ()) -> Any:
    """`map_texts`, for paths and globs alone."""
    return map_texts(tree, lambda at, text: change(at, text) if is_path(at) else text, key)


def map_texts(tree: Any, change: Callable[[Key, str], str], key: Key = ()) -> Any:
    """A copy of `tree` in which each text is `change(its key, the text)`."""
    if isinstance(tree, dict):
        return {name: map_texts(value, change, (*key, str(name))) for name, value in tree.items()}
    if isinstance(tree, list):
        return [map_texts(value, change, key) for value in tree]
    return change(key, tree) if isinstance(tree, str) else tree


def with_one_catalog_form(layer: Tree) -> Tree:
    """Where `layer` sets one form of a catalog, it switches off the forms that it does not set."""
    for key, catalog in list(walk(layer)):
        if (
            key[-1] == CATALOG
            and isinstance(catalog, dict)
            and any(map(catalog.get, CATALOG_FORMS))
        ):
            layer = merged(nested(key, dict.fromkeys(CATALOG_FORMS)), layer)
    return layer
