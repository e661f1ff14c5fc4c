"""A new release of someone else's package must not reach users untried."""

import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ENGINES = {"mujoco", "mujoco-warp", "warp-lang"}


def requirements():
    for path in Path(__file__).parent.parent.glob("packages/*/pyproject.toml"):
        project = tomllib.loads(path.read_text())["project"]
        for lines in (project["dependencies"], *project.get("optional-dependencies", {}).values()):
            yield from map(Requirement, lines)


def test_pitfall_28_every_range_has_both_ends():
    ends = {str(each): {bound.operator for bound in each.specifier} for each in requirements()}
    assert len(ends) > 10 and [line for line in ends if not ends[line] >= {">=", "<"}] == []


def test_pitfall_28_the_engines_are_held_together_to_the_minor_release_that_is_tested():
    engines = [each for each in requirements() if each.name in ENGINES]
    assert {each.name for each in engines} == ENGINES
    for each in engines:
        tested = Version(version(each.name))
        assert tested in each.specifier
        for minor in (tested.minor - 1, tested.minor + 1):
            assert f"{tested.major}.{max(minor, 0)}" not in each.specifier or minor < 0, each
    assert len({each.specifier for each in engines if each.name.startswith("mujoco")}) == 1
