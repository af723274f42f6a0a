"""Converting and checking, each by one run of the amp-opt tool."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from ._errors import Error, MissedError, ShapeError
from ._flags import (
    CheckFlags,
    ConvertFlags,
    Shapes,
    StrPath,
    refuse_unknown,
    to_flags,
    to_path,
)
from ._locate import find_amp_opt
from ._report import Report

_BAD_COMMAND_LINE, _MISSED = 2, 3
# With no -o the tool prints MLIR, which nobody reads: at least spare it the weights.
_NO_OUTPUT = ["--mlir-elide-elementsattrs-if-larger=0"]


def convert(
    model: StrPath, output: StrPath | None = None, **flags: Unpack[ConvertFlags]
) -> Report:
    """Convert a model to mixed precision, and write it unless `output` is None.

    The keywords mirror amp-opt's flags. Raises ShapeError, MissedError or another
    Error, each with the report, and then writes no model.
    """
    refuse_unknown("convert", flags, ConvertFlags)
    action = _NO_OUTPUT if output is None else [f"-o={to_path('output', output)}"]
    return _run_job(model, action, flags)


def check(
    model: StrPath, input_shapes: Shapes | None = None, **flags: Unpack[CheckFlags]
) -> Report:
    """Check a model's shapes and types. Raises ShapeError, or Error for the rest."""
    refuse_unknown("check", flags, CheckFlags)
    return _run_job(model, ["--check-only"], {"input_shapes": input_shapes, **flags})


def _quote(argument: str) -> bytes:
    """Write an argument as LLVM reads it from a file of them."""
    if "\0" in argument:
        raise ValueError(f"a name cannot hold a null: {argument!r}")
    escaped = argument.replace("\\", "\\\\").replace('"', '\\"')
    return os.fsencode(f'"{escaped}"\n')


def _run_tool(arguments: list[str], scratch: Path) -> tuple[int, str]:
    """Return the exit status and stderr. A file takes more than a command line."""
    listing = scratch / "arguments"
    listing.write_bytes(b"".join(map(_quote, arguments)))
    tool = find_amp_opt()
    try:
        done = subprocess.run(
            [tool, f"@{listing}"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
    except OSError as problem:
        raise Error(f"cannot run {tool}: {problem.strerror}") from problem
    return done.returncode, done.stderr.decode(errors="replace")


def _run_job(model: StrPath, action: list[str], keywords: Mapping[str, Any]) -> Report:
    with tempfile.TemporaryDirectory(prefix="amp-opt-") as folder:
        scratch = Path(folder)
        written = scratch / "report.json"
        arguments = [to_path("model", model), *action, *to_flags(keywords, scratch)]
        status, text = _run_tool([*arguments, f"--report={written}"], scratch)
        # Samples and policies that came from memory go by their keywords.
        text = text.replace(f"{folder}/", "").rstrip("\n")
        report = None
        if written.exists():
            data = written.read_text().replace(json.dumps(f"{folder}/")[1:-1], "")
            report = Report(json.loads(data), text)
    if status == 0 and report:
        return report
    raise _make_exception(status, text, report)


def _make_exception(status: int, text: str, report: Report | None) -> Exception:
    if status == _BAD_COMMAND_LINE:
        return ValueError(text.removeprefix("error: "))
    if status == _MISSED:
        return MissedError(text, report)
    if status < 0:
        text += f"\namp-opt was ended by a signal: {signal.strsignal(-status)}"
    elif not text:
        text = f"amp-opt ended with status {status}, and gave no reason"
    if report and any(each.kind == "shape" for each in report.diagnostics):
        return ShapeError(text, report)
    return Error(text.lstrip("\n"), report)
