"""The commands that pip installs. They stand outside amp_opt, which imports NumPy."""

import os
import signal
import sys


def _become(tool: str) -> None:
    path = os.path.join(os.path.dirname(__file__), "amp_opt", "bin", tool)
    # Python ignores it, and the tool would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execv(path, [tool, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"error: cannot start {path}: {error.strerror}")


def amp_opt() -> None:
    _become("amp-opt")


def amp_run() -> None:
    _become("amp-run")
