"""The memory that a saved plan holds and moves, from its plan.json alone."""

from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
WIDTHS = {"bool": 1, "bf16": 2}


def get_width(dtype: str) -> int:
    return WIDTHS.get(dtype) or int(dtype[1:]) // 8


def list_operands(step: Json) -> Iterator[tuple[int, int]]:
    """Yield each buffer that a step names, with the most bytes it can touch there."""
    for argument in step.get("arguments", []):
        yield argument["buffer"], argument["byte_size"]
    for view in step.values():
        if isinstance(view, dict) and "buffer" in view:
            size = get_width(view["type"])
            for extent, stride in zip(view["dims"], view["strides"], strict=True):
                size *= extent if stride else 1
            yield view["buffer"], size


def count_peak_bytes(plan: Json) -> int:
    """The largest sum of the slots that are live during one step, unpadded.

    A slot lives from the first step that names it to the last. An input lives from
    the start, and an output to the end.
    """
    moments = [
        [port["buffer"] for port in plan["inputs"]],
        *([buffer for buffer, _ in list_operands(step)] for step in plan["steps"]),
        [port["buffer"] for port in plan["outputs"]],
    ]
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    for time, buffers in enumerate(moments):
        for buffer in buffers:
            if not plan["buffers"][buffer]["constant"]:
                first.setdefault(buffer, time)
                last[buffer] = time
    return max(
        sum(plan["buffers"][b]["size"] for b in first if first[b] <= time <= last[b])
        for time in range(len(moments))
    )


def count_least_bytes(plan: Json) -> int:
    """The inputs, the outputs and the weights in use, each moved once.

    A kernel that gathers from a table is charged only for the rows that it reads:
    what is left of its bytes after its other operands.
    """
    buffers = plan["buffers"]
    ports = [*plan["inputs"], *plan["outputs"]]
    least = {port["buffer"]: buffers[port["buffer"]]["size"] for port in ports}
    for step in plan["steps"]:
        operands = sorted(list_operands(step), key=lambda operand: operand[1])
        weights = [(b, size) for b, size in operands if buffers[b]["constant"]]
        left = step["bytes"] - sum(n for b, n in operands if not buffers[b]["constant"])
        for buffer, size in weights:
            read = max(0, min(size, left))
            least[buffer] = max(least.get(buffer, 0), read)
            left -= read
    return sum(least.values())
