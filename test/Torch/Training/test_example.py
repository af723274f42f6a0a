"""examples/pytorch, run as its docstring says."""

import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLE = str(Path(__file__).resolve().parents[3] / "examples/pytorch/focal_head.py")


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [EXAMPLE, *arguments])
    runpy.run_path(EXAMPLE, run_name="__main__")


def test_the_head_raises_in_plain_pytorch(monkeypatch):
    with pytest.raises(RuntimeError, match="Half"):
        run(monkeypatch, "--plain")


def test_the_head_learns_with_the_added_line(monkeypatch, capsys):
    run(monkeypatch, "--backend=eager")
    first, *_, last = map(float, re.findall(r"off by (\S+)", capsys.readouterr().out))
    assert first > 1 and last < 0.25
