"""Headless Chromium, driven over its DevTools protocol. It can reach loopback and nothing else."""

import base64
import contextlib
import io
import itertools
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
from PIL import Image
from websockets.sync.client import connect

FLAGS = [
    "--headless",
    "--no-sandbox",  # which cannot start as root, as in a container
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--remote-debugging-port=0",
]


def until(condition, meanwhile=lambda: time.sleep(0.05), seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        meanwhile()
    return result


class Browser:
    """`meanwhile` is called while it waits, so that one thread can also serve the page."""

    def __init__(self, socket, meanwhile):
        self._socket, self._meanwhile, self._ids = socket, meanwhile, itertools.count()
        self._page = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._page = self.call("Target.attachToTarget", flatten=True, **target)

    def call(self, method, **params):
        number = next(self._ids)
        self._socket.send(
            json.dumps({"id": number, "method": method, "params": params} | self._page)
        )

        def answer():
            with contextlib.suppress(TimeoutError):
                while (message := json.loads(self._socket.recv(timeout=0))).get("id") != number:
                    pass
                return message

        message = until(answer, self._meanwhile)
        assert "result" in message, message
        return message["result"]

    def open(self, url, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Page.navigate", url=url)
        loaded = f"location.href == {url!r} && document.readyState == 'complete'"
        until(lambda: self.evaluate(loaded), self._meanwhile)

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression)["result"].get("value")

    def screenshot(self):
        png = base64.b64decode(self.call("Page.captureScreenshot")["data"])
        return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))

    def click(self, x, y):
        for kind in ("mouseMoved", "mousePressed", "mouseReleased"):
            button = "none" if kind == "mouseMoved" else "left"
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button=button, clickCount=1)

    def press(self, key, code, number):
        for kind in ("keyDown", "keyUp"):
            self.call(
                "Input.dispatchKeyEvent",
                type=kind,
                key=key,
                code=code,
                windowsVirtualKeyCode=number,
            )


@contextlib.contextmanager
def open_browser(program, profile: Path, meanwhile):
    process = subprocess.Popen(
        [program, *FLAGS, f"--user-data-dir={profile}"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        note = profile / "DevToolsActivePort"
        port, path = until(
            lambda: note.exists() and "/" in (text := note.read_text()) and text
        ).split()
        with connect(f"ws://127.0.0.1:{port}{path}", max_size=None, proxy=None) as socket:
            yield Browser(socket, meanwhile)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
