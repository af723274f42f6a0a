"""The "amp_opt" logger, whose summary lines show unless the program hides them."""

import logging
import sys

from ._report import Summary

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


def describe_counts(summary: Summary, dtype: str) -> str:
    """Begin the summary line of a graph that an adapter has converted."""
    return (
        f"{summary.low_ops} of {summary.ops} ops in {dtype}, "
        f"{summary.low_flops_share:.1%} of matmul and convolution FLOPs, "
        f"{summary.casts} casts"
    )


def describe_old_gpu(name: str, has: tuple[int, int], dtype: str) -> str | None:
    """Say so if a GPU of that compute capability gains nothing from `dtype`."""
    needed = _TENSOR_CORES[dtype]
    if has >= needed:
        return None
    return (
        f"expect no speed-up: {name} has compute capability {has[0]}.{has[1]}, "
        f"and tensor cores for {dtype} need {needed[0]}.{needed[1]}"
    )
