"""What ships with unilab. Listing it imports nothing heavy."""

from pathlib import Path

CONF = Path(__file__).parents[1] / "conf"
ROBOTS = Path(__file__).parents[1] / "tasks" / "robots"
DEMOS = Path(__file__).parents[1] / "tasks" / "demos"
TEMPLATES = Path(__file__).parents[1] / "tasks" / "templates"
ROBOT_PREFIX = "builtin:"
MENAGERIE_PREFIX = "menagerie:"
DEFAULT_TASK = "go2_walk"


def built_in_tasks() -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONF / "task").glob("*.yaml"))}


def robot_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(ROBOTS.glob("*.xml"))}


def demo_files() -> dict[str, Path]:
    """The shipped policies, by the built-in task that each is for."""
    return {path.stem: path for path in sorted(DEMOS.glob("*.npz"))}
