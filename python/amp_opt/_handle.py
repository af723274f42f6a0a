"""Decides which process holds a session, and makes its callers take turns."""

import contextlib
import os
import threading
from typing import Any, Literal

from ._errors import Error
from ._locate import find_library
from ._native import NativeSession, Reply
from ._worker import WorkerSession

_IMPORTER = os.getpid()


def _start() -> NativeSession | WorkerSession:
    library = find_library()
    # A forked process may lack the threads that OpenMP would wait for, forever.
    if os.getpid() == _IMPORTER:
        # A process gets one libstdc++. If NumPy or a framework has already brought
        # in the system's, that may be too old for oneDNN.
        with contextlib.suppress(OSError):
            return NativeSession(library)
    return WorkerSession(library)


class Handle:
    """A session of the C API, in this process wherever that is safe."""

    def __init__(self) -> None:
        self._session: NativeSession | WorkerSession | None = _start()
        self._turn = threading.Lock()
        self._owner = os.getpid()
        self.is_in_process = isinstance(self._session, NativeSession)

    def call(
        self, method: Literal["open", "run", "describe"], *arguments: Any
    ) -> Reply:
        if os.getpid() != self._owner:
            raise Error("a session does not survive a fork; open one in this process")
        with self._turn:
            if self._session is None:
                raise ValueError("the session is closed")
            reply: Reply = getattr(self._session, method)(*arguments)
            return reply

    def close(self) -> None:
        """Wait for a call that another thread has begun, and free the session."""
        if os.getpid() != self._owner:
            return
        with self._turn:
            session, self._session = self._session, None
            if session:
                session.close()
