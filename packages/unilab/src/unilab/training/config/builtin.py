"""What ships with unilab. Listing it imports nothing heavy."""

from pathlib import Path

CONF = Path(__file__).parents[2] / "conf"
ROBOTS = Path(__file__).parents[2] / "tasks" / "robots"
DEMOS = Path(__file__).parents[2] / "tasks" / "demos"
TEMPLATES = Path(__file__).parents[2] / "tasks" / "templates"
ROBOT_PREFIX = "builtin:"
MENAGERIE_PREFIX = "menagerie:"
DEFAULT_TASK = "go2_walk"


def group_files(group: str) -> dict[str, Path]:
    """The built-in choices of `task`, `algo` or `sim`."""
    return {path.stem: path for path in sorted((CONF / group).glob("*.yaml"))}


def robot_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(ROBOTS.glob("*.xml"))}


def demo_files() -> dict[str, Path]:
    """The shipped policies, by the built-in task that each is for."""
    return {path.stem: path for path in sorted(DEMOS.glob("*.npz"))}
