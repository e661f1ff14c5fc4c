"""What all pictures share: their style, and how they reach a file."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from unilab.base.errors import ConfigError
from unilab.base.extras import require_extra
from unilab.base.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".svg", ".pdf")
_STYLE = {
    "text.parse_math": False,  # a $ in a user's name is a $
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
}

_log = logging.getLogger("unilab")


def require_drawable(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS or path.is_dir():
        raise ConfigError(f"cannot write {path}; name a file ending in {', '.join(_FORMATS)}")
    require_extra("plot", "a plot", "matplotlib")


def save_figure(draw: Callable[[], "Figure"], path: Path) -> None:
    """The format is that of the file's suffix."""
    import matplotlib.style

    with (
        matplotlib.style.context(["default", _STYLE]),
        warnings.catch_warnings(record=True) as caught,
        replacing(path) as scratch,
    ):
        warnings.simplefilter("always", UserWarning)
        draw().savefig(scratch, dpi=110)
    if path.suffix.lower() != ".svg" and any("Glyph" in str(each.message) for each in caught):
        _log.warning("the font lacks some letters of the names; an .svg file keeps them")


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)
