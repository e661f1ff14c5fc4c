"""What holds for any config, on seeded examples."""

import json
from functools import cache
from pathlib import Path

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from unilab.base.errors import ConfigError
from unilab.config.loading import as_tree, checked, load_config
from unilab.config.overrides import Override, apply_overrides, parse_overrides
from unilab.config.paths import anchored, resolved
from unilab.config.task_files import interpolate
from unilab.config.tree import merged, nested, walk
from unilab.config.yaml_files import parse_yaml

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
words = st.text("abé _-", min_size=1, max_size=4)
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers()
values = st.recursive(
    st.none() | st.booleans() | numbers | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
trees = st.dictionaries(words, values, max_size=3)


@cache
def go2_rough():
    return as_tree(load_config(["task=go2_rough"]))


@seeded
@given(trees, st.booleans())
def test_what_yaml_or_json_writes_is_read_back(tree, flow):
    assert parse_yaml(yaml.safe_dump(tree, default_flow_style=flow), "it") == tree
    assert parse_yaml(json.dumps(tree), "it") == tree


@seeded
@given(numbers, st.sampled_from(["{!r}", "{:.17e}", "{:+.17E}", "{:.17g}"]))
def test_a_number_in_any_spelling_is_the_same_in_a_file_and_in_an_override(number, spelling):
    text = spelling.format(number)
    (override,) = parse_overrides([f"a={text}"])[1]
    assert parse_yaml(f"a: {text}", "it")["a"] == override.value == json.loads(text.lstrip("+"))


@seeded
@given(trees, trees)
def test_a_merge_has_all_of_the_change_and_the_rest_of_the_base(base, change):
    before = json.dumps([base, change])
    result, changed = dict(walk(merged(base, change))), dict(walk(change))
    replaced = [key for key, value in changed.items() if not isinstance(value, dict)]
    assert all(result[key] == changed[key] for key in replaced)
    for key, value in walk(base):
        if key not in changed and not any(key[: len(above)] == above for above in replaced):
            assert result[key] == value
    assert json.dumps([base, change]) == before


@seeded
@given(st.lists(st.sampled_from([*"aé []{}$,:='\"\\*#", "${", "${a}"]), min_size=1).map("".join))
def test_the_folder_of_a_task_file_is_never_interpreted(name):
    key, folder = ("env", "scene", "entities", "robot", "source"), Path("/", name)
    tree = resolved(
        interpolate(anchored(nested(key, "${n}.xml") | {"n": "bot"}, folder, homes := {})), homes
    )
    assert dict(walk(tree))[key] == str(folder / "bot.xml")


@settings(seeded, max_examples=150)
@given(st.data(), values)
def test_any_value_at_any_key_is_refused_or_survives_being_stored(data, value):
    tree = go2_rough()
    overrides = [Override(data.draw(st.sampled_from([key for key, _ in walk(tree)])), value)]
    try:
        cfg = checked(apply_overrides(tree, overrides), overrides, tree)
    except ConfigError:
        return
    stored = json.loads(json.dumps(as_tree(cfg), allow_nan=False))
    assert as_tree(checked(stored)) == as_tree(cfg)
