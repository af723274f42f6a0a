"""The "amp_opt" logger, whose summary lines show unless the program hides them."""

import dataclasses
import logging
import sys
from collections.abc import Iterable

from ._report import Report

# The least compute capability with tensor cores for each type.
_TENSOR_CORES = {"f16": (7, 0), "bf16": (8, 0)}


class _Fallback(logging.Handler):
    """Prints to stderr while the program has not set up logging."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.root.handlers and logger.handlers == [self]:
            print(self.format(record), file=sys.stderr, flush=True)


logger = logging.getLogger("amp_opt")
logger.addHandler(_Fallback())
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


@dataclasses.dataclass
class History:
    """What an adapter has said, and the reports of the graphs that it converted."""

    said: set[str] = dataclasses.field(default_factory=set)
    reports: dict[str, Report] = dataclasses.field(default_factory=dict)

    def say_once(self, level: int, message: str, topic: str | None = None) -> None:
        """Log a line, unless it or another on `topic` has been logged."""
        if (topic or message) not in self.said:
            self.said.add(topic or message)
            logger.log(level, "amp_opt: %s", message)

    def announce(
        self,
        name: str,
        report: Report,
        dtype: str,
        remarks: Iterable[str | None],
        is_asked_for: bool = False,
    ) -> None:
        """Keep a graph's report, and log its summary line.

        Programs have many small graphs. That nothing went low matters only in one that
        has FLOPs, or that the user asked for by name.
        """
        self.reports[name] = report
        summary = report.summary
        if not summary.low_ops:
            matters = is_asked_for or any(op.flops for op in report.ops)
            level = logging.WARNING if matters else logging.DEBUG
            self.say_once(level, f"{name}: nothing went low: {why_not_low(report)}")
            return
        counts = (
            f"{name}: {summary.low_ops} of {summary.ops} ops in {dtype}, "
            f"{summary.low_flops_share:.1%} of matmul and convolution FLOPs, "
            f"{summary.casts} casts"
        )
        self.say_once(logging.INFO, "; ".join([counts, *filter(None, remarks)]))


def why_not_low(report: Report) -> str:
    notes = report.summary.notes
    return notes[0].text if notes else "it has no float ops"


def describe_old_gpu(name: str, has: tuple[int, int], dtype: str) -> str | None:
    """Say so if a GPU of that compute capability gains nothing from `dtype`."""
    needed = _TENSOR_CORES[dtype]
    if has >= needed:
        return None
    return (
        f"expect no speed-up: {name} has compute capability {has[0]}.{has[1]}, "
        f"and tensor cores for {dtype} need {needed[0]}.{needed[1]}"
    )
