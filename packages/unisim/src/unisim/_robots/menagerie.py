"""Robots of MuJoCo Menagerie by name, through the package that its makers publish."""

from pathlib import Path

from unisim.errors import SourceError, closest


def locate(name: str) -> Path:
    """`name` is a robot, for its file without a floor, or "robot/file" for another of its files."""
    try:
        import mujoco_menagerie as menagerie
    except ImportError:
        raise SourceError(
            'robots by name need MuJoCo Menagerie; run `pip install ".[menagerie]"` in the checkout'
        ) from None
    name, _, file = name.partition("/")
    if name not in (names := menagerie.names()):
        hint = closest(name, [each for each in names if name.lower() in each] or names)
        raise SourceError(
            f"MuJoCo Menagerie has no robot {name!r}; {hint}; `mujoco-menagerie names` lists them"
        )
    robot = menagerie.get(name)
    if (entry := file.removesuffix(".xml") or robot.default_model) not in robot.entry_names:
        raise SourceError(f"{name} has no file {file!r}; {closest(entry, robot.entry_names)}")
    try:
        return Path(robot.xml(entry)).absolute()
    except (menagerie.MenagerieError, OSError) as error:
        raise SourceError(
            f"cannot get {name} from MuJoCo Menagerie: {error}; without a network, set "
            "MENAGERIE_ROOT to a checkout of google-deepmind/mujoco_menagerie"
        ) from error
