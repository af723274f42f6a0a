"""Tells the user what was converted and repaired, and what it is worth here."""

import contextlib
import dataclasses
import inspect
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from amp_opt import Report
from amp_opt._flags import to_path
from amp_opt._logging import History, describe_old_gpu, logger
from amp_opt.torch import _internals

TYPE_NAMES = {torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32"}
_OWNERS = (torch.nn.Module, torch.optim.Optimizer)
_RESUMED = re.compile(r"^(?:torch_dynamo_resume_in_)+(.*?)(?:_at_\d+)+$")


@dataclasses.dataclass
class _History(History):
    # How many graphs have had each name, and each file.
    names: Counter[str] = dataclasses.field(default_factory=Counter)
    files: Counter[Path] = dataclasses.field(default_factory=Counter)


_history = _History()


def reports() -> dict[str, Report]:
    """Return the report of each converted graph, by the name in its summary line."""
    return dict(_history.reports)


def _name_traced_function() -> str:
    frame = _internals.traced_frame()
    if frame is None:
        return "graph"
    code, variables = frame
    name = _RESUMED.sub(r"\1", code.co_name)
    # Decorators, and Dynamo's own wrapper, have the model and the method in variables.
    packed = variables.get("args")
    first = packed[:1] if isinstance(packed, tuple) else ()
    candidates = (variables.get("self"), *first, *variables.values())
    owner = next((each for each in candidates if isinstance(each, _OWNERS)), None)
    if owner is None:
        return name
    wrapped = (each.__name__ for each in variables.values() if inspect.isfunction(each))
    method = next((n for n in (name, *wrapped) if hasattr(type(owner), n)), None)
    if method is None and not (first or name == "inner" or "self" in variables):
        return name
    return f"{type(owner).__name__}.{method or 'forward'}"


@contextlib.contextmanager
def numbering() -> Iterator[None]:
    """Give a graph's numbers to the next, if Dynamo drops it to trace it again."""
    before = _history.names.copy(), _history.files.copy()
    try:
        yield
    except _internals.Restart:
        _history.names, _history.files = before
        raise


def name_next_graph() -> str:
    """Name the graph that is being compiled: "Net.forward", then "Net.forward#2"."""
    name = _name_traced_function()
    _history.names[name] += 1
    return name if _history.names[name] == 1 else f"{name}#{_history.names[name]}"


def number_files(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Give each graph files of its own: r.json, then r.2.json."""

    def number(given: Any) -> Any:
        if given == "-":
            return given
        path = Path(to_path("report", given)).absolute()
        _history.files[path] += 1
        count = _history.files[path]
        return path if count == 1 else path.with_suffix(f".{count}{path.suffix}")

    numbered = dict(flags)
    for keyword in {"report", "save_policy"} & flags.keys():
        given = flags[keyword]
        several = isinstance(given, Iterable) and not isinstance(given, str)
        numbered[keyword] = [*map(number, given)] if several else number(given)
    return numbered


def device_remark(dtype: str, devices: Iterable[torch.device]) -> str | None:
    """Say why the devices in use gain nothing from `dtype`, if they do not."""
    others = [device for device in devices if device.type != "cpu"]
    if not others:
        return f"expect no speed-up: it runs {dtype} on the CPU, not on a GPU"
    for device in others:
        if device.type == "cuda" and torch.cuda.is_available():
            gpu = torch.cuda.get_device_properties(device)
            if remark := describe_old_gpu(gpu.name, (gpu.major, gpu.minor), dtype):
                return remark
    return None


def announce(
    name: str,
    report: Report,
    dtype: str,
    devices: Iterable[torch.device],
    remarks: Sequence[str],
) -> None:
    """Log the summary line of a graph that was just converted."""
    _history.announce(name, report, dtype, [*remarks, device_remark(dtype, devices)])
    if not report.summary.low_ops:
        return
    for diagnostic in report.diagnostics:
        if diagnostic.severity == "warning":
            source = diagnostic.source
            place = f"{source.file}:{source.line}: " if source else ""
            advise(name, place + diagnostic.message, diagnostic.notes)


def advise(name: str, text: str, notes: Sequence[str] = ()) -> None:
    """Warn of something in a graph, unless another graph had it too."""
    _history.say_once(logging.WARNING, "\n  ".join([f"{name}: {text}", *notes]), text)


def warn(name: str, why: str, topic: str | None = None) -> None:
    """Say that some code runs unconverted, unless that was said of `topic`."""
    _history.say_once(logging.WARNING, f"{name}: runs unconverted: {why}", topic)


def repaired(line: str, call: str, operands: Iterable[torch.Tensor]) -> None:
    """Say that a call was given floats of differing types."""
    types = dict.fromkeys(TYPE_NAMES[each.dtype] for each in operands)
    call = call.strip("_") if call.startswith("__") else call
    message = f"{line}: repaired {call}, which mixes {' and '.join(types)}"
    _history.say_once(logging.INFO, message, f"{line} {call}")


def restored(name: str, parameters: int, statistics: int, types: Iterable[Any]) -> None:
    """Say that a model's low parameters are f32 again."""
    were = " and ".join(sorted(TYPE_NAMES[each] for each in types))
    what = f"{parameters} parameter{'s' * (parameters != 1)}"
    if statistics:
        what += f" and {statistics} running statistics"
    logger.warning(
        "amp_opt: %s: restored %s from %s to f32, in which they train", name, what, were
    )


def warn_of_fused_layers() -> None:
    _history.say_once(
        logging.WARNING,
        "PyTorch runs its encoder layers as one f32 op in inference; mixed_precision "
        "avoids that, as does torch.backends.mha.set_fastpath_enabled(False)",
    )


def warn_of_low_parameters() -> None:
    _history.say_once(
        logging.WARNING,
        "the model trains f16 or bf16 parameters, in which small updates vanish; "
        "amp_opt.torch.mixed_precision(model) restores them to f32",
    )
