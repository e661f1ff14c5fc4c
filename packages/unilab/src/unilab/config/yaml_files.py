"""Reads YAML as people save it, and refuses what would otherwise be misread in silence."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from unilab.base.errors import ConfigError
from unisim import decode_text

MAX_BYTES = 16 * 2**20
MAX_VALUES = 100_000
MAX_DEPTH = 50
_MAX_DIGITS = 400

# Text copied from a web page has no-break spaces where YAML needs plain ones.
_PASTED_SPACES = re.compile(
    r"(?:^|(?<=[:,{\[])|(?<=\s-)|(?<=^-)|(?<=\s)[&*][\w-]+)[ \xa0]+|\xa0(?=#)", re.MULTILINE
)
_FENCED = re.compile(r"\A(\s*)```\w*(\s.*)^```\s*\Z", re.DOTALL | re.MULTILINE)
_TEXT = "tag:yaml.org,2002:str"
_NAME_KEYS = ("name", "explicit_variant_names", "description", "run_dir")
_HINTS = {
    "'\\t'": "indent with spaces, not tabs",
    "alias": "put a value that starts with * in quotes",
    "double-quoted": "write a path with / or in single quotes",
    "single document": "remove this ---",
}


class _Loader(yaml.SafeLoader):
    values = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self.values += index is not None  # which it is for a key
        if self.values > MAX_VALUES:  # perhaps long before the file's end
            raise RecursionError
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        lines: dict[str, int] = {}
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in lines:
                    problem = (
                        f"the key {key.value!r} is already on line {lines[key.value]}; keep one"
                    )
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                lines[key.value] = key.start_mark.line + 1
                key.tag = _TEXT  # a key such as `on` or `1` is a name
                if key.value in _NAME_KEYS:
                    _keep_as_written(value)
        return super().construct_mapping(node, deep)

    def construct_number(self, node: yaml.ScalarNode) -> int | float | str:
        """YAML 1.1 takes 010 for eight and 1:30 for ninety."""
        if ":" in node.value or node.value[_MAX_DIGITS:]:
            return str(node.value)
        if node.tag.endswith("float"):
            return self.construct_yaml_float(node)
        digits = node.value.replace("_", "")
        return int(digits) if digits.lstrip("+-").isdecimal() else self.construct_yaml_int(node)


def _keep_as_written(node: yaml.Node) -> None:
    """A variant may be called 007, 1.10 or no."""
    for item in node.value if isinstance(node, yaml.SequenceNode) else [node]:
        if isinstance(item, yaml.ScalarNode) and not item.tag.endswith("null"):
            item.tag = _TEXT


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_number)
# YAML 1.1 takes 1e-3 and -.5 for text, and a date for a type that config has no use for.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?(\d[\d_]*(\.\d*)?[eE][-+]?\d+|\.\d+([eE][-+]?\d+)?)$"),
    "-+.0123456789",
)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def parse_yaml(text: str, origin: str) -> Any:
    try:
        bare = _FENCED.sub(r"\1\2", text)
        spaced = _PASTED_SPACES.sub(lambda found: found[0].replace("\xa0", " "), bare)
        return _plain(yaml.load(spaced, _Loader), MAX_DEPTH, [MAX_VALUES])
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        said = f"{error.context} {error.problem}"
        hint = "".join(f"; {hint}" for sign, hint in _HINTS.items() if sign in said)
        raise ConfigError(f"{origin}{line}: {error.problem}{hint}") from error
    except (yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError) as error:
        # PyYAML lets through whatever a value causes under a tag that does not fit it.
        raise ConfigError(f"{origin} is not YAML text: {str(error).splitlines()[0]}") from error
    except RecursionError as error:
        raise ConfigError(
            f"{origin} has more than {MAX_VALUES:,} values or {MAX_DEPTH} levels, with its aliases "
            "written out; simplify it, or list variants with a glob"
        ) from error


def read_yaml(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is over {MAX_BYTES >> 20} MB; list variants with a glob")
        raw = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from error
    return parse_yaml(decode_text(raw), str(path))


def _plain(value: Any, depth: int, budget: list[int]) -> Any:
    """A copy with aliases written out, so that a change in one place stays there."""
    budget[0] -= 1
    if depth < (value.count("${") if isinstance(value, str) else 0) or budget[0] < 0:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _plain(inner, depth - 1, budget) for key, inner in value.items()}
    if isinstance(value, list):
        return [_plain(inner, depth - 1, budget) for inner in value]
    return value
