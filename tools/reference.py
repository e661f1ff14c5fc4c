"""Writes docs/keys.md from the config classes, and docs/terms.md from the terms.

A key's meaning is its `#:` comment, and a term's formula is its docstring. tests/test_manual.py
fails when one is missing, or when a page is stale.
"""

import inspect
import json
import re
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel, TypeAdapter

import unilab
from unilab.base.draw import Draw
from unilab.base.env_config import TermCfg
from unilab.base.parameters import parameter_schema
from unilab.config.overrides import GROUPS
from unilab.config.schema import Config, SimCfg, TuningCfg
from unilab.envs.term_lookup import KINDS
from unilab.rl.custom_networks import NetworkCfg
from unilab.rl.registry import BUILT_IN
from unisim._mjwarp.options import Options as MjwarpOptions
from unisim._mujoco.options import Options as MujocoOptions

DOCS = Path(__file__).resolve().parent.parent / "docs"
MADE = "<!-- Made by tools/reference.py from the code. Edit that, not this. -->"

KEYS = f"""\
# Keys

{MADE}

Every key of a [task file](tasks.md) and of the command line. `NAME` is a name of your choice, and
setting such an entry to `null` switches it off. A task may state other values than these defaults.
"Names" are one name, a regular expression for a whole name, or a list of either. A list keeps its
order, and a pattern that matches nothing is an error.
"""

TERMS = f"""\
# Terms

{MADE}

Every [term](tasks.md#terms) that ships with UniLab. Stock terms go by their names, and
`unilab list terms` prints them too. Those with an import path were written for a built-in task or
for `unilab init`.

A parameter without `=` is required. `entity`, `sensor` and `command` name entries of the task.
`joints`, `bodies` and `geoms` are names or patterns: `[".*"]` is all. Two numbers are a range,
`[low, high]`, unless the formula says otherwise.
"""

TABLES = {
    f"{kind}s".replace("curriculums", "curriculum"): kind for kind in KINDS if KINDS[kind].stock
}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
BOUNDS |= {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}  # those behind a validator keep these names
WORDS = {"string": "text", "boolean": "flag", "object": "mapping"}

Schema = Mapping[str, Any]
Row = Sequence[str]


def table(heading: Row, rows: Iterable[Row]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |\n" for row in lines)


def spell(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value).replace("e-0", "e-")


def type_of(schema: Schema) -> str:
    """A JSON schema in a few words."""
    if "anyOf" in schema:
        return " or ".join(type_of(each) for each in schema["anyOf"] if each != {"type": "null"})
    if "$ref" in schema or "oneOf" in schema:
        return "[draw](keys.md#a-draw)" if schema.get("$ref", "").endswith("Draw") else "mapping"
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{choice}`" for choice in schema.get("enum") or [schema["const"]])
    if "prefixItems" in schema:
        return f"{len(schema['prefixItems'])} × {type_of(schema['prefixItems'][0])}"
    if "items" in schema:
        inner = type_of(schema["items"])
        return "names" if inner == "text" else f"list of {inner}"
    # The last bound on each side is the tightest.
    sides = {s in "≥>": f"{s} {schema[key]:,.10g}" for key, s in BOUNDS.items() if key in schema}
    word = schema.get("format", schema["type"])
    return f"{WORDS.get(word, word)} {' and '.join(sides.values())}".strip()


def meanings(model: type) -> dict[str, str]:
    """The `#:` comments of a class and its bases, behind a key or on the lines above it."""
    found = {}
    for base in reversed([each for each in model.__mro__ if each.__module__.startswith("uni")]):
        pattern = r"((?:^    #: .*\n)*)^    (\w+): .*?(?:  #: (.*))?$"
        for above, key, behind in re.findall(pattern, inspect.getsource(base), re.MULTILINE):
            if text := behind or " ".join(above.replace("#:", "").split()):
                found[key] = text
    return found


def key_rows(model: type, leave_out: Iterable[str] = ()) -> dict[str, Row]:
    schema, meaning = TypeAdapter(model).json_schema(), meanings(model)
    rows: dict[str, Row] = {}
    for key, field in schema["properties"].items():
        if key in leave_out:
            continue
        if key not in meaning:
            raise SystemExit(f"{model.__name__}.{key} needs a `#:` comment that says what it means")
        default = field.get("default")
        shown = "" if default in (None, "") or isinstance(default, dict) else f"`{spell(default)}`"
        if key in schema.get("required", ()) and key not in GROUPS and model is not SimCfg:
            shown = "Required"
        rows[key] = (f"`{key}`", type_of(field), shown, meaning[key])
    return rows


def section(title: str, rows: Iterable[Row], note: str = "") -> str:
    body = table(("Key", "Type", "Default", "Meaning"), rows)
    return "\n".join([f"## {title}\n", *([f"{note}\n"] if note else []), body])


def models_in(annotation: Any, path: str) -> Iterator[tuple[str, type[BaseModel]]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield path, annotation
    step = {dict: ".NAME", tuple: ".N"}.get(typing.get_origin(annotation), "")
    for inner in typing.get_args(annotation):
        yield from models_in(inner, path + step)


def sections(path: str, model: type[BaseModel]) -> Iterator[str]:
    """The section of a class, and then those of the classes within it."""
    is_term = issubclass(model, TermCfg)
    if rows := key_rows(model, TermCfg.model_fields if is_term else ()):
        note = "With the keys of [any term](#any-term)." if is_term else ""
        yield section(f"`{path}`" if path else "The top level", rows.values(), note)
    for key, field in model.model_fields.items():
        if (path, key) == ("", "algo"):
            yield from learner_sections()
            continue
        for inner_path, inner in models_in(field.annotation, f"{path}.{key}".lstrip(".")):
            yield from sections(inner_path, inner)
        if (path, key) == ("sim", "options"):
            for name, options in (("mujoco", MujocoOptions), ("mjwarp", MjwarpOptions)):
                yield section(f"`sim.options` for {name}", key_rows(options).values())


def learner_sections() -> Iterator[str]:
    ppo = key_rows(BUILT_IN["ppo"], ["name"])
    for name, model in BUILT_IN.items():
        rows = key_rows(model, ["name"])
        same = [key for key in rows if name != "ppo" and rows[key] == ppo.get(key)]
        note = f"As for ppo: {', '.join(f'`{key}`' for key in same)}." if same else ""
        yield section(f"`algo` for {name}", [rows[k] for k in rows if k not in same], note)
    yield section("`algo.actor` and `algo.critic`", key_rows(NetworkCfg).values())


def keys_page() -> str:
    tuning = "Only in a task file. It applies when that learner is chosen; an override beats it."
    draw = "A parameter of a [randomization term](hardware.md#randomization). " + str(
        inspect.getdoc(Draw)
    )
    last = [
        section("`tuning.LEARNER`", key_rows(TuningCfg).values(), tuning),
        section("Any term", key_rows(TermCfg).values()),
        section("A draw", key_rows(Draw).values(), draw),
    ]
    return "\n".join([KEYS, *sections("", Config), *last])


def terms_of_tasks() -> dict[str, str]:
    """The kind of each term that a built-in task or a template names by its import path."""
    found, kind = {}, ""
    for file in sorted(Path(unilab.__file__).parent.rglob("*.yaml*")):
        pattern = rf"^  ({'|'.join(TABLES)}):|func: (unilab\.[\w.]+)"
        for heading, path in re.findall(pattern, file.read_text("utf-8"), re.MULTILINE):
            kind = TABLES.get(heading, kind)
            if path:
                found[path] = kind
    return found


def term_row(name: str, term: Callable[..., Any], kind: str) -> Row:
    if not term.__doc__:
        raise SystemExit(f"the term {name} needs a docstring that gives its formula")
    parameters = []
    for key, field in (
        parameter_schema(term, KINDS[kind].given(term)).model_json_schema()["properties"].items()
    ):
        default = f"={spell(field['default'])}" if "default" in field else ""
        type_ = type_of(field)
        obvious = type_ in ("text", "flag", "names")
        parameters.append(f"`{key}{default}`" + ("" if obvious else f": {type_}"))
    return f"`{name}`", "<br>".join(parameters), " ".join(term.__doc__.split())


def terms_page() -> str:
    parts, of_tasks = [TERMS], terms_of_tasks()
    for heading, kind in TABLES.items():
        terms = dict(KINDS[kind].stock)
        terms |= {path: resolve_name(path) for path in of_tasks if of_tasks[path] == kind}
        rows = [term_row(name, term, kind) for name, term in terms.items()]
        parts += [f"## {heading.capitalize()}\n", table(("Term", "Parameters", "Gives"), rows)]
    return "\n".join(parts)


PAGES = {DOCS / "keys.md": keys_page, DOCS / "terms.md": terms_page}

if __name__ == "__main__":
    for page, text in PAGES.items():
        page.write_text(text(), encoding="utf-8")
