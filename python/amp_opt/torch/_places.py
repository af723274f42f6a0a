"""Turns Dynamo's names for lines and modules into the user's."""

import inspect
import os
import re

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


def is_library(file: str) -> bool:
    """Whether a file is PyTorch's or ours."""
    return file.startswith(_LIBRARIES)


def running_line() -> str:
    """Return the user's line that is running."""
    frame = inspect.currentframe()
    while frame and is_library(frame.f_code.co_filename):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "PyTorch"


def traced_line(stack_trace: str) -> str:
    """Return the user's last line in a trace, or else the line that calls the model."""
    lines = [f"{f}:{n}" for f, n in _FRAME.findall(stack_trace) if not is_library(f)]
    return lines[-1] if lines else running_line()


def readable(source: str) -> str:
    """Turn "L['self']._modules['a'][0]" into "a.0", and "L['x']" into "x"."""
    path = _INDEX.sub(r".\1", _CONTAINER.sub("", _ROOT.sub(r"\1", source)))
    return _MODEL.sub("", path)
