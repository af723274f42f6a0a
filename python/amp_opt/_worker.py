"""Holds a session in a child process, for a process that cannot hold it itself."""

import contextlib
import functools
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ._errors import Error
from ._native import NativeSession, Reply

# The library comes before NumPy, so that it chooses the libstdc++. Replies get a
# descriptor of their own, since a CUDA library may log to stdout.
_PROGRAM = """
import ctypes, os, sys
replies = os.dup(1)
os.dup2(2, 1)
library, sys.path[:] = sys.argv[1], sys.argv[2:]
ctypes.CDLL(library)
from amp_opt._worker import serve
serve(library, replies)
"""


def serve(library: str, descriptor: int) -> None:
    """Answer the parent's calls until it goes away."""
    session = NativeSession(Path(library))
    with os.fdopen(descriptor, "wb") as replies, contextlib.suppress(EOFError):
        while True:
            method, arguments = pickle.load(sys.stdin.buffer)
            reply = getattr(session, method)(*arguments)
            pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()


class WorkerSession:
    """A NativeSession in a child process, which keeps the compiled plans."""

    def __init__(self, library: Path) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (close() does)
        folders = [str(Path(__file__).parent.parent), *map(str, sys.path)]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, library, *folders],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            # Ctrl-C at a prompt is not meant for it.
            start_new_session=True,
        )

    def _call(self, method: str, *arguments: Any) -> Reply:
        calls, replies = self._process.stdin, self._process.stdout
        assert calls and replies
        if self._process.returncode is not None:
            raise Error("the session's process has ended; open another session")
        try:
            pickle.dump((method, arguments), calls, pickle.HIGHEST_PROTOCOL)
            calls.flush()
            reply: Reply = pickle.load(replies)
            return reply
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            self._log.seek(0)
            said = self._log.read().decode(errors="replace").rstrip()
            message = f"the session's process ended with status {status}\n{said}"
            raise Error(message.rstrip()) from None
        except BaseException:
            # The next call would be given this one's reply.
            self._stop()
            raise

    open = functools.partialmethod(_call, "open")
    run = functools.partialmethod(_call, "run")
    describe = functools.partialmethod(_call, "describe")

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self._stop()
        for file in (self._process.stdin, self._process.stdout, self._log):
            with contextlib.suppress(BrokenPipeError):
                if file:
                    file.close()
