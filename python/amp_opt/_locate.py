"""Finds the native half of the package: the tools, and libamp.so."""

import os
import shutil
from pathlib import Path

from ._errors import Error

_PACKAGE = Path(__file__).resolve().parent


def _find(relative: str) -> Path:
    """Look under each folder that may hold `bin/` and `lib/`, the nearest first."""
    roots = [_PACKAGE]
    if build := os.environ.get("AMP_BUILD_DIR"):
        roots.append(Path(build).absolute())
    if (_PACKAGE.parent.parent / "CMakeLists.txt").is_file():
        roots.append(_PACKAGE.parent.parent / "build")
    if tool := shutil.which("amp-opt"):
        roots.append(Path(tool).resolve().parent.parent)
    places = list(dict.fromkeys(root / relative for root in roots))
    for place in places:
        if place.is_file():
            return place
    if tool and relative == "bin/amp-opt":
        return Path(tool)
    raise Error(
        f"cannot find {Path(relative).name}: it is not at "
        f"{' or '.join(map(str, places))}"
        f"{'' if tool else ', and amp-opt is not on PATH'}\n"
        "  help: run ./dev build, or set AMP_BUILD_DIR to a build folder"
    )


def find_amp_opt() -> Path:
    return _find("bin/amp-opt")


def find_library() -> Path:
    return _find("lib/libamp.so")
