"""A live view of a plan's envs in a browser: side by side, each with its own variant.

It simulates nothing: the caller steps, shows each state, and obeys the controls. The server
listens on loopback alone unless it is made `public`, and the page needs no other host.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unisim.closing import Closing
from unisim.display import Camera, Controls, Marker
from unisim.plan import ScenePlan


class Viewer(Closing):
    """Serves all envs of `plan` at `url`. Without a `port` it takes the first free one from 8080.

    Attributes:
    address: the interface and port that it listens on.
    notes: what could not be shown.
    """

    def __init__(
        self,
        plan: ScenePlan,
        camera: Camera | None = None,
        *,
        title: str = "unisim",
        port: int | None = None,
        public: bool = False,
        open_browser: bool = False,
    ) -> None:
        from unisim._playback.grid import Grid
        from unisim._playback.web import Page

        grid = Grid(plan, camera or Camera())
        self._page = Page(grid, title, port, public, open_browser)
        self.controls = Controls()
        self.notes: list[str] = grid.notes
        self.address: tuple[str, int] = self._page.address
        self.url = f"http://localhost:{self.address[1]}/"

    def show(
        self,
        qpos: NDArray[np.floating],
        markers: Sequence[Sequence[Marker]] = (),
        mocap: NDArray[np.floating] | None = None,
    ) -> None:
        """Send what `Playback.render` takes, and update `controls`. It waits for about a frame."""
        self._page.show(qpos, markers, mocap, self.controls)

    def close(self) -> None:
        self._page.close()
