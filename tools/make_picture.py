"""Remake the manual's pictures from the shipped demos: python tools/make_picture.py"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unilab.viewing.stages import EnvCount, stage_demo
from unisim import Playback

IMAGES = Path(__file__).parents[1] / "docs" / "images"
GAP = 2


def tiles(
    task: str,
    seconds: float,
    grid: tuple[int, int],
    size: tuple[int, int],
    *overrides: str,
    goals: bool = False,
) -> NDArray[np.uint8]:
    """The demo after `seconds`, in a (columns, rows) `grid` of tiles of (width, height)."""
    (columns, rows), (width, height) = grid, size
    envs = columns * rows
    with stage_demo(task, overrides, EnvCount(envs, envs)) as show:
        for _ in range(round(seconds / show.env.step_dt)):
            show.step()
        inner = (width - 2 * GAP, height - 2 * GAP)
        with Playback(show.env.plan, range(envs), *inner, show.camera) as playback:
            qpos, markers, _ = show.pose()
            pictures = playback.render(qpos, markers if goals else ())
    framed = np.pad(pictures, [(0, 0), (GAP, GAP), (GAP, GAP), (0, 0)], constant_values=255)
    return np.vstack([np.hstack(list(row)) for row in np.split(framed, rows)])


def save(name: str, picture: NDArray[np.uint8]) -> None:
    Image.fromarray(picture).save(IMAGES / name, quality=85, subsampling=0)
    print(f"{IMAGES / name} ({(IMAGES / name).stat().st_size / 1000:.0f} kB)")


def main() -> None:
    forward = "env.commands.velocity.params={forward:[0.8,0.8],sideways:[0,0],yaw:[0,0]}"
    along_x = "env.events.reset_root_state_uniform.params.yaw=[0,0]"
    goal = "env.commands.goal.params.z=[0.15,0.15]"
    close = "camera={follow:tool,target:[0,0,0.15],distance:0.5,azimuth_deg:125}"
    climbing = (forward, along_x, "camera={distance:1.2,elevation_deg:-15}")
    left = [
        tiles("go2_rough", 2.5, (1, 1), (480, 320), *climbing),
        tiles("hand_reorient", 1.0, (2, 1), (240, 320), "camera.distance=0.5", goals=True),
    ]
    middle = [
        tiles("g1_walk", 2.2, (1, 1), (240, 320), forward, along_x, "camera.distance=2"),
        tiles("g1_track", 3.6, (1, 1), (240, 320), "camera.distance=2"),
    ]
    right = tiles("tool_place", 2.0, (3, 4), (200, 160), goal, close, goals=True)
    save("demos.jpg", np.hstack([np.vstack(left), np.vstack(middle), right]))

    kinds = "env.scene.ground.terrain={tile_size:12,rough:{},blocks:{}}"
    save("terrain.jpg", tiles("go2_rough", 2.5, (4, 1), (330, 260), forward, along_x, kinds))


if __name__ == "__main__":
    main()
