"""Remake the README's picture from the shipped demos: python tools/make_picture.py"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unilab.training.shows import Crowd, show_demo
from unisim import Playback

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "demos.jpg"
GAP = 2


def tiles(
    task: str, seconds: float, grid: tuple[int, int], size: tuple[int, int], *overrides: str
) -> NDArray[np.uint8]:
    """The demo after `seconds`, in a (columns, rows) `grid` of tiles of (width, height)."""
    (columns, rows), (width, height) = grid, size
    envs = columns * rows
    with show_demo(task, overrides, Crowd(envs, envs)) as show:
        for _ in range(round(seconds / show.env.step_dt)):
            show.step()
        inner = (width - 2 * GAP, height - 2 * GAP)
        with Playback(show.env.plan, range(envs), *inner, show.camera) as playback:
            pictures = playback.render(show.pose()[0])
    framed = np.pad(pictures, [(0, 0), (GAP, GAP), (GAP, GAP), (0, 0)], constant_values=255)
    return np.vstack([np.hstack(list(row)) for row in np.split(framed, rows)])


def main() -> None:
    forward = "env.commands.velocity.params={forward:[0.8,0.8],sideways:[0,0],yaw:[0,0]}"
    side = "camera={distance:0.95,azimuth_deg:185,target:[0,0,0.2]}"
    goal = "env.commands.goal.params.z=[0.15,0.15]"
    close = "camera={follow:tool,target:[0,0,0.15],distance:0.42,azimuth_deg:125}"
    left = [
        tiles("go2_walk", 2.1, (1, 1), (480, 320), forward, side),
        tiles("hand_turn", 1.0, (2, 1), (240, 320), "camera.distance=0.45"),
    ]
    right = tiles("tool_lift", 2.0, (4, 4), (200, 160), goal, close)
    PICTURE.parent.mkdir(exist_ok=True)
    Image.fromarray(np.hstack([np.vstack(left), right])).save(PICTURE, quality=90, subsampling=0)
    print(f"{PICTURE} ({PICTURE.stat().st_size / 1000:.0f} kB)")


if __name__ == "__main__":
    main()
