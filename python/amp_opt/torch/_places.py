"""Turns Dynamo's names for lines and modules into the user's."""

import os
import re
from types import FrameType

import torch

_OURS = os.path.dirname(__file__) + os.sep
_LIBRARIES = (_OURS, os.path.dirname(torch.__file__) + os.sep)
_FRAME = re.compile(r'^ *File "(.*)", line (\d+).*\n?(?:(?! *File ").*\n?)*', re.M)
_ROOT = re.compile(r"^[LG]\['(\w+)'\]")
# Dynamo enters torch's own code through a wrapper, which has other names for it.
_MODEL = re.compile(r"^(?:(?:self|fn)(?:\.|$)|args\.0\.)")
_CONTAINER = re.compile(r"\._(?:modules|parameters|buffers)(?=\[)")
_INDEX = re.compile(r"\['?([\w.-]+)'?\]")


def without_our_frames(stack_trace: str) -> str:
    if _OURS not in stack_trace:
        return stack_trace
    return _FRAME.sub(lambda m: "" if m[1].startswith(_OURS) else m[0], stack_trace)


def ends_in(stack_trace: str, file: str) -> bool:
    return file in stack_trace and _FRAME.findall(stack_trace)[-1][0] == file


def _spell(places: list[tuple[str, int | str]]) -> str:
    """Name the last of the places that is the user's, or else the last."""
    users = [place for place in places if not place[0].startswith(_LIBRARIES)]
    file, line = (users or places or [("?", 0)])[-1]
    return f"{file}:{line}"


def traced_line(stack_trace: str) -> str:
    return _spell(_FRAME.findall(stack_trace))


def running_line(frame: FrameType | None) -> str:
    places: list[tuple[str, int | str]] = []
    while frame and (not places or places[0][0].startswith(_LIBRARIES)):
        places.insert(0, (frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return _spell(places)


def readable(source: str) -> str:
    """Turn "L['self']._modules['a'][0]" into "a.0", and "L['x']" into "x"."""
    path = _INDEX.sub(r".\1", _CONTAINER.sub("", _ROOT.sub(r"\1", source)))
    return _MODEL.sub("", path)
