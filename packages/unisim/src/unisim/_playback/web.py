"""MuJoCo's own web viewer, with one small panel. The browser draws; this process needs no GL."""

import contextlib
import io
import logging
from collections.abc import Sequence

import mujoco
import numpy as np
from mujoco.studio import launch_thread, ux, viewer_protocol, web_viewer
from mujoco.studio.dear_imgui import dear_imgui as imgui
from numpy.typing import NDArray

from unisim._playback.grid import Grid
from unisim._playback.scenery import draw_marker
from unisim.display import Controls, Marker, Picture
from unisim.errors import RenderError

_PANEL = int(imgui.WindowFlags.AlwaysAutoResize) | int(imgui.WindowFlags.NoSavedSettings)
_PICTURE_WIDTH, _MOST_PIXELS_ACROSS = 256, 64


class Page:
    def __init__(
        self, grid: Grid, title: str, port: int | None, public: bool, open_browser: bool
    ) -> None:
        config = viewer_protocol.ViewerConfig(
            title=title,
            gfx="web",
            http_port=port or 0,
            private=not public,  # MuJoCo's default is every interface
            open_browser=open_browser,
        )
        logging.getLogger("WebServer").setLevel(logging.WARNING)  # it logs on standard output
        endpoint, _ = launch_thread.make_thread_endpoints()
        try:
            with contextlib.redirect_stdout(io.StringIO()):  # its banner
                self._viewer = web_viewer.WebViewer(config, endpoint, model=grid.model)
        except (RuntimeError, OSError) as error:
            raise RenderError(f"the viewer cannot listen; choose another port ({error})") from error
        self.address = (self._viewer.host, self._viewer.port)
        self._grid, self._title = grid, title
        ux.setup_theme(ux.GuiTheme.LIGHT)
        self._viewer.vis_options.sitegroup[:] = 0
        if not grid.visuals:
            self._viewer.vis_options.geomgroup[:] = 1
        self._look_at(0 if len(grid.origins) == 1 or grid.map_size else None)

    def show(
        self,
        qpos: NDArray[np.floating],
        markers: Sequence[Sequence[Marker]],
        mocap: NDArray[np.floating] | None,
        controls: Controls,
    ) -> None:
        viewer = self._viewer
        viewer.data.qpos[:] = self._grid.qpos(qpos)
        if mocap is not None:
            viewer.data.mocap_pos[:] = (mocap[..., :3] + self._grid.origins[:, None]).reshape(-1, 3)
            viewer.data.mocap_quat[:] = mocap[..., 3:].reshape(-1, 4)
        viewer.extra_geoms[:] = [
            draw_marker(mujoco.MjvGeom(), marker, origin)
            for origin, of_env in zip(self._grid.origins, markers, strict=False)
            for marker in of_env
        ]
        if viewer.prepare_next_frame():
            self._panel(controls)
            viewer.sync()
        else:
            viewer.sync_idle()

    def close(self) -> None:
        self._viewer.close()

    def _panel(self, controls: Controls) -> None:
        def pressed(key: object) -> bool:
            return not imgui.IsAnyItemActive() and bool(imgui.IsKeyPressed(key, False))

        controls.paused ^= pressed(imgui.Key.Space)
        controls.reset |= pressed(imgui.Key.R)
        move = pressed(imgui.Key.RightArrow) - pressed(imgui.Key.LeftArrow)
        imgui.SetNextWindowPos(imgui.Vec2(10, 10), imgui.Cond.Once)
        if imgui.Begin(self._title, None, _PANEL)[0]:
            controls.paused ^= imgui.Button("Play###pause" if controls.paused else "Pause###pause")
            imgui.SameLine()
            controls.reset |= imgui.Button("Reset")
            imgui.SameLine()
            imgui.Text(controls.status)
            if len(self._grid.origins) > 1:
                move -= imgui.Button("<")
                imgui.SameLine()
                move += imgui.Button(">")
                imgui.SameLine()
                imgui.Text("all envs" if self._env is None else self._grid.labels[self._env])
            if controls.sliders:
                controls.steering = imgui.Checkbox("Steer", controls.steering)[1]
            for slider in controls.sliders:
                imgui.SetNextItemWidth(160)
                moved, value = imgui.SliderFloat(
                    slider.label, slider.value, slider.low, slider.high, "%.2f"
                )
                if moved:
                    slider.value, controls.steering = value, True
            for picture in controls.pictures[self._env or 0] if controls.pictures else ():
                _draw(picture)
        imgui.End()
        if move and len(self._grid.origins) > 1:
            views = [None, *range(len(self._grid.origins))]
            self._look_at(views[(views.index(self._env) + move) % len(views)])

    def _look_at(self, env: int | None) -> None:
        """Show one env as the plan's camera would, or with None the whole grid."""
        grid, camera, wanted = self._grid, self._viewer.camera, self._grid.camera
        self._env = env
        camera.type, camera.trackbodyid = mujoco.mjtCamera.mjCAMERA_FREE, -1
        self._viewer.camera_index = ux.TUMBLE_CAMERA_IDX
        camera.azimuth, camera.elevation = wanted.azimuth_deg, wanted.elevation_deg
        if env is None:
            camera.lookat[:] = grid.origins.max(0) / 2 + wanted.target
            camera.lookat[2] -= 0.1 * grid.columns * wanted.distance  # near rows look larger
            camera.distance = 1.25 * (grid.map_size or grid.columns * wanted.distance)
            camera.elevation = min(wanted.elevation_deg, -35)
            return
        camera.lookat[:], camera.distance = grid.origins[env] + wanted.target, wanted.distance
        if grid.followed:
            camera.type, camera.trackbodyid = mujoco.mjtCamera.mjCAMERA_TRACKING, grid.followed[env]
            self._viewer.camera_index = ux.TRACKING_CAMERA_IDX


def _draw(picture: Picture) -> None:
    """As a rectangle for each pixel, of which a large picture shows every few."""
    every = -(-max(picture.pixels.shape) // _MOST_PIXELS_ACROSS)
    greys = (255 * np.nan_to_num(picture.pixels[::every, ::every]).clip(0, 1)).astype(int)
    imgui.TextUnformatted(picture.label)
    corner, canvas = imgui.GetCursorScreenPos(), imgui.GetWindowDrawList()
    side = _PICTURE_WIDTH / max(greys.shape)
    for (row, column), grey in np.ndenumerate(greys):
        x, y = corner.x + side * column, corner.y + side * row
        colour = 0xFF000000 | 0x010101 * int(grey)
        canvas.AddRectFilled(imgui.Vec2(x, y), imgui.Vec2(x + side, y + side), colour)
    imgui.Dummy(imgui.Vec2(side * greys.shape[1], side * greys.shape[0]))
