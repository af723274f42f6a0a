"""A typed view of the JSON report, whose fields docs/reports.md describes."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

Json = dict[str, Any]
Range = tuple[float, float]

_HEADLINE = re.compile(
    r"^\S.*: (\d+ of \d+ ops low, |no shape or type errors in \d+ op).*$", re.MULTILINE
)


@dataclass(frozen=True)
class Source:
    """The line of the user's program that made a node."""

    file: str
    line: int
    code: str | None


@dataclass(frozen=True)
class Diagnostic:
    """An error, a warning or a remark. A note that offers a fix begins "help: "."""

    severity: Literal["error", "warning", "remark"]
    kind: Literal["shape"] | None
    node: str
    place: str
    message: str
    notes: tuple[str, ...]
    source: Source | None
    note_sources: tuple[Source | None, ...]


@dataclass(frozen=True)
class Note:
    """A line of the summary, and what would change it."""

    text: str
    help: str | None


@dataclass(frozen=True)
class Summary:
    """The counts of the headline, and the notes under it."""

    ops: int
    low_ops: int
    casts: int
    low_flops_share: float
    weight_bytes_before: int
    weight_bytes_after: int
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class Op:
    """The type that an op was given, and why."""

    name: str
    op: str
    list: str
    type: str
    reason: str
    flops: float
    help: str | None
    ground: str | None
    hazard: str | None
    cause: str | None
    bounds: Range | None
    measured: Range | None
    source: Source | None = None


@dataclass(frozen=True)
class VerifiedOutput:
    """An output's relative L2 error against f32, on the worst sample."""

    name: str
    passed: bool
    error: float
    tolerance: float
    judged_at: str | None
    agreement: float | None


@dataclass(frozen=True)
class Fault:
    """The first op at fault, with its ranges in f32 and the flags that mend it."""

    node: str
    op: str
    kind: Literal["inf", "nan", "error"]
    operand_ranges: tuple[Range | None, ...]
    result_range: Range | None
    fix: str


@dataclass(frozen=True)
class Verdict:
    """How the converted model compared with f32."""

    passed: bool
    samples: int
    synthetic: bool
    outputs: tuple[VerifiedOutput, ...]
    fault: Fault | None


def _fill(kind: type[Any], json: Json | None, **converted: Any) -> Any:
    """Make a dataclass from the fields of its names. A report may have more."""
    if json is None:
        return None
    fields = json | converted
    return kind(**{name: fields[name] for name in kind.__dataclass_fields__})


def _read_range(json: list[Any] | None) -> Range | None:
    # Numbers that are not finite arrive as strings, which float() reads.
    return (float(json[0]), float(json[1])) if json else None


def _read_diagnostic(json: Json) -> Any:
    return _fill(
        Diagnostic,
        json,
        notes=tuple(json["notes"]),
        source=_fill(Source, json["source"]),
        note_sources=tuple(_fill(Source, each) for each in json["note_sources"]),
    )


def _read_op(json: Json) -> Any:
    return _fill(
        Op,
        json,
        flops=json["flops"] if isinstance(json["flops"], int) else float(json["flops"]),
        bounds=_read_range(json["bounds"]),
        measured=_read_range(json["measured"]),
        source=_fill(Source, json.get("source")),
    )


def _read_output(json: Json) -> Any:
    return _fill(
        VerifiedOutput,
        json,
        error=float(json["error"]),
        tolerance=float(json["tolerance"]),
        agreement=None if json["agreement"] is None else float(json["agreement"]),
    )


def _read_fault(json: Json | None) -> Any:
    return json and _fill(
        Fault,
        json,
        operand_ranges=tuple(map(_read_range, json["operand_ranges"])),
        result_range=_read_range(json["result_range"]),
    )


@dataclass(frozen=True, repr=False)
class Report:
    """What a job decided and said. `str()` gives `text`."""

    json: Json
    """The whole report, with the fields that have no attribute here."""
    text: str
    """What the tool printed: diagnostics, the summary and explanations."""

    @property
    def status(self) -> Literal["ok", "error", "missed"]:
        status: Literal["ok", "error", "missed"] = self.json["status"]
        return status

    @cached_property
    def headline(self) -> str:
        """The summary line of `text`. It is empty if the job failed before it."""
        found = _HEADLINE.search(self.text)
        return found[0] if found else ""

    @cached_property
    def summary(self) -> Summary:
        json = self.json["summary"]
        notes = tuple(_fill(Note, note) for note in json["notes"])
        summary: Summary = _fill(Summary, json, notes=notes)
        return summary

    @cached_property
    def ops(self) -> tuple[Op, ...]:
        """Every op but constants and casts, in the model's order."""
        return tuple(map(_read_op, self.json["ops"]))

    @cached_property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return tuple(map(_read_diagnostic, self.json["diagnostics"]))

    @cached_property
    def verify(self) -> Verdict | None:
        """The verdict, where the models were compared."""
        json = self.json["verify"]
        verdict: Verdict | None = json and _fill(
            Verdict,
            json,
            outputs=tuple(map(_read_output, json["outputs"])),
            fault=_read_fault(json["fault"]),
        )
        return verdict

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<amp_opt.Report: {self.headline or self.status}>"
