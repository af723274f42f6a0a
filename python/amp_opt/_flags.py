"""Turns keywords into amp-opt's flags. The tool itself judges their values."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, TypedDict

from ._arrays import Arrays, write_archive

StrPath = str | os.PathLike[str]
Names = str | Iterable[str]
Samples = StrPath | Arrays | Iterable[StrPath | Arrays]
Shapes = Mapping[str, Sequence[int]]


class CheckFlags(TypedDict, total=False):
    """The keywords of `check`. None is the same as leaving one out."""

    outputs: Names | None
    signature: str | None
    report: StrPath | Iterable[StrPath] | None


class ConvertFlags(CheckFlags, total=False):
    """The keywords of `convert`. None is the same as leaving one out."""

    dtype: Literal["f16", "bf16"] | None
    input_shapes: Shapes | None
    low_io: Names | None
    allow: Names | None
    infer: Names | None
    clear: Names | None
    deny: Names | None
    unlist: Names | None
    policy: StrPath | Mapping[str, Any] | None
    save_policy: StrPath | None
    ignore_saved: bool | None
    lists_only: bool | None
    repair_only: bool | None
    calibrate: Samples | None
    verify: Samples | None
    tolerance: float | Mapping[str, float] | None
    min_low_share: float | None
    target: str | None
    explain: Names | None
    exact: bool | None
    tf32: bool | None


def require(keyword: str, value: Any, kind: Any, wanted: str) -> Any:
    """Return `value` if it is of that kind. A bool does not count as a number."""
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        raise TypeError(f"{keyword} needs {wanted}, not {value!r}")
    return value


def require_dtype(dtype: Any) -> None:
    """Refuse a wrong type at once, for an adapter that converts only later."""
    if dtype not in ("f16", "bf16"):
        raise ValueError(f"dtype must be 'f16' or 'bf16', not {dtype!r}")


def to_path(keyword: str, value: Any) -> str:
    """Spell a path so that it is not taken for a stream, a flag or a file of flags."""
    path = os.fsdecode(require(keyword, value, (str, os.PathLike), "a path"))
    if not path or "\0" in path:
        raise ValueError(f"{keyword} needs a path, not {path!r}")
    return f"./{path}" if path.startswith(("-", "@")) else path


def _each(value: Any) -> Iterable[Any]:
    """Let one value stand for a list of one."""
    several = isinstance(value, Iterable) and not isinstance(
        value, str | bytes | Mapping
    )
    return value if several else [value]


def to_names(keyword: str, value: Any) -> list[str]:
    return [require(keyword, name, str, "names") for name in _each(value)]


def _to_number(keyword: str, value: Any) -> str:
    return repr(float(require(keyword, value, Real, "a number")))


def _spell_outputs(keyword: str, value: Any) -> list[str]:
    names = to_names(keyword, value)
    return [",".join(names)] if names else []


def to_shapes(keyword: str, value: Any) -> dict[str, list[int]]:
    return {
        require(keyword, name, str, "names as keys"): [
            int(require(f"{keyword}[{name!r}]", size, Integral, "whole sizes"))
            for size in require(f"{keyword}[{name!r}]", shape, Iterable, "a shape")
        ]
        for name, shape in require(keyword, value, Mapping, "a dict of shapes").items()
    }


def _spell_shapes(keyword: str, value: Any) -> list[str]:
    shapes = to_shapes(keyword, value)
    return [f"{name}={'x'.join(map(str, shape))}" for name, shape in shapes.items()]


def _spell_tolerances(keyword: str, value: Any) -> list[str]:
    tolerances = value if isinstance(value, Mapping) else {"": value}
    return [
        f"{name}=" * bool(require(keyword, name, str, "names as keys"))
        + _to_number(keyword, tolerance)
        for name, tolerance in tolerances.items()
    ]


def _spell_samples(keyword: str, value: Any, scratch: Path) -> list[str]:
    values = []
    for index, sample in enumerate(_each(value)):
        if isinstance(sample, Mapping):
            # Diagnostics name the file, so it is called what the caller would say.
            values.append(str(scratch / f"{keyword}[{index}]"))
            write_archive(Path(values[-1]), sample)
        elif isinstance(sample, str):
            values.append(sample)
        elif isinstance(sample, os.PathLike):
            path = to_path(keyword, sample)
            values.append("./random" if path == "random" else path)
        else:
            raise TypeError(
                f"{keyword} needs paths, 'random' or dicts of arrays by input name, "
                f"not {type(value).__name__}"
                + (f" of {type(sample).__name__}" if sample is not value else "")
            )
    if not values:
        raise ValueError(f"{keyword} has no samples")
    return values


def _spell_policy(keyword: str, value: Any, scratch: Path) -> list[str]:
    if not isinstance(value, Mapping):
        return [to_path(keyword, value)]
    (scratch / keyword).write_text(json.dumps(dict(value), indent=2))
    return [str(scratch / keyword)]


_SWITCHES = {"ignore_saved", "lists_only", "repair_only", "exact", "tf32"}
_SPELLERS: dict[str, Callable[[str, Any], list[str]]] = {
    **dict.fromkeys(
        ["allow", "infer", "clear", "deny", "unlist", "low_io", "explain"], to_names
    ),
    **dict.fromkeys(
        ["dtype", "target", "signature"],
        lambda keyword, value: [require(keyword, value, str, "a str")],
    ),
    "input_shapes": _spell_shapes,
    "min_low_share": lambda keyword, value: [_to_number(keyword, value)],
    "outputs": _spell_outputs,
    "report": lambda keyword, value: [to_path(keyword, path) for path in _each(value)],
    "save_policy": lambda keyword, value: [to_path(keyword, value)],
    "tolerance": _spell_tolerances,
}
# These may need files, since their values can be objects in memory.
_WRITERS = {
    "calibrate": _spell_samples,
    "verify": _spell_samples,
    "policy": _spell_policy,
}


def refuse_unknown(function: str, keywords: Iterable[str], known: type) -> None:
    for keyword in keywords:
        if keyword not in known.__annotations__:
            raise TypeError(
                f"{function}() got an unexpected keyword argument {keyword!r}"
            )


def to_flags(keywords: Mapping[str, Any], scratch: Path) -> list[str]:
    """Spell each keyword as `--flag=value`, writing what needs a file in `scratch`."""
    flags = []
    for keyword, value in keywords.items():
        name = "input-shape" if keyword == "input_shapes" else keyword.replace("_", "-")
        if value is None:
            continue
        if keyword in _SWITCHES:
            if require(keyword, value, bool, "True or False"):
                flags.append(f"--{name}")
        elif keyword in _WRITERS:
            flags += [
                f"--{name}={v}" for v in _WRITERS[keyword](keyword, value, scratch)
            ]
        else:
            flags += [f"--{name}={v}" for v in _SPELLERS[keyword](keyword, value)]
    return flags
