"""The learner's handle on its collector process.

One thread reads all that the collector sends. Whatever ends the collector, from a term's exception
to SIGKILL, is raised in the thread that next waits for it.
"""

import logging
import os
import pickle
import socket
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from unilab.base import user_code
from unilab.base.children import start_child
from unilab.base.errors import ProcessError
from unilab.rl.env import EnvShape, VecEnv
from unilab.rl.runtime.collector import YOUR_TURN, Job, Kind, main, send
from unilab.rl.runtime.ring import nameless_file

_GRACE_S = 2.0


class Collector:
    """Starts the process at once. `ready` waits for its env.

    Attributes:
        changed: guards `posts`, and is notified at every message.
        posts: how many times the collector has posted observations.
        on_post: called by the reading thread after each, with `changed` held.
    """

    def __init__(self, open_env: Callable[[], VecEnv], describe: Callable[[Any], Any]) -> None:
        self.changed = threading.Condition()
        self.posts = 0
        self.on_post: Callable[[], None] = lambda: None
        self.ring_file = nameless_file()
        self._inbox: dict[str, deque[Any]] = {"reply": deque(), "statistics": deque()}
        self._failure: BaseException | None = None
        self._socket, theirs = socket.socketpair()
        self._link = Connection(os.dup(self._socket.fileno()))
        with theirs:
            files = (theirs.fileno(), self.ring_file)
            self.process = start_child(main, *files, pass_fds=files)
        level = logging.getLogger("unilab").getEffectiveLevel()
        self._job = Job(open_env, describe, level, user_code.state.stored)
        self._reader = threading.Thread(target=self._read, name="unilab-server", daemon=True)
        self._reader.start()

    def ready(self) -> tuple[EnvShape, Any]:
        """The env's shape, and what `describe` made of it."""
        return self._next("reply")

    def pop_log(self) -> dict[str, float]:
        """The env's statistics over the oldest rollout that has not been asked about."""
        return self._next("statistics")

    def state_dict(self) -> dict[str, Any]:
        """The env's state now, which is some steps ahead of what the learner has seen."""
        self.send("state")
        return self._next("reply")

    def send(self, kind: Kind, content: Any = None) -> None:
        with self.changed, suppress(ConnectionError):  # the reader finds out why
            send(self._link, kind, content)

    def give_turn(self) -> None:
        with self.changed, suppress(ConnectionError):
            self._link.send_bytes(YOUR_TURN)

    def wait_for(self, condition: Callable[[], object]) -> None:
        with self.changed:
            self.changed.wait_for(lambda: self._failure is not None or condition())
            if self._failure is not None:
                raise self._failure

    def close(self) -> None:
        if self._link.closed:
            return
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self.process.end(_GRACE_S)
        self._reader.join()
        self.on_post = lambda: None
        self._link.close()
        self._socket.close()
        os.close(self.ring_file)

    def _next(self, kind: Kind) -> Any:
        self.wait_for(lambda: self._inbox[kind])
        return self._inbox[kind].popleft()

    def _read(self) -> None:
        try:
            send(self._link, "job", self._job)
            del self._job  # it may hold a checkpoint
            while True:
                self._handle(self._link.recv_bytes())
        except (EOFError, OSError):  # the second, if it died in the middle of a message
            failure: BaseException = self._exit_reason()
        except BaseException as error:
            failure = error
        with self.changed:
            self._failure = failure
            self.changed.notify_all()

    def _handle(self, message: bytes) -> None:
        with self.changed:
            if message == YOUR_TURN:
                self.posts += 1
                self.on_post()
            else:
                kind, content = pickle.loads(message)
                if kind == "error":
                    raise content
                if kind == "log":
                    name, level, text = content
                    logging.getLogger(name).log(level, "%s", text)
                else:
                    self._inbox[kind].append(content)
            self.changed.notify_all()

    def _exit_reason(self) -> ProcessError:
        self.process.wait_up_to(_GRACE_S)
        return ProcessError(
            f"the collector {self.process.exit_reason}; continue from the last checkpoint with "
            "`unilab resume`"
        )
