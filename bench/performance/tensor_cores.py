"""Which contractions of a saved plan can run on tensor cores."""

import re
from pathlib import Path

from bench.cache import BenchError
from bench.performance.plans import Json
from bench.programs import call

DEVICES = Path(__file__).resolve().parents[2] / "test/Runtime/devices"
OPERANDS = {
    "matmul": ("lhs", "rhs", "out"),
    "conv": ("input", "filter", "out"),
    "attention": ("query", "key", "value", "out"),
}
# As many f16 elements as make 16 bytes.
MULTIPLE = 8


def is_candidate(step: Json) -> bool:
    """A depthwise convolution sums over no channels, so it has no matrix product."""
    if step["kind"] == "conv":
        return bool(step["groups"] == 1 or step["filter"]["dims"][1] > 1)
    return step["kind"] in OPERANDS


def _find_misfit(view: Json, row: int) -> str | None:
    """`row` is the axis that is contiguous."""
    dims, strides = view["dims"], view["strides"]
    if dims[row] % MULTIPLE:
        return f"has rows of {dims[row]}"
    for axis, (extent, stride) in enumerate(zip(dims, strides, strict=True)):
        if axis != row and extent > 1 and stride % MULTIPLE:
            return f"has a stride of {stride}"
    return "is not aligned to 16 bytes" if view["offset"] % MULTIPLE else None


def find_obstacle(step: Json) -> str | None:
    """Say which of NVIDIA's conditions for tensor cores a candidate breaks."""
    names = OPERANDS[step["kind"]]
    if (dtype := step[names[0]]["type"]) not in ("f16", "bf16"):
        return f"it is in {dtype}"
    for name in names:
        view = step[name]
        row = 1 if step["kind"] == "conv" else len(view["dims"]) - 1
        if step["kind"] == "matmul" and view["strides"][row] != 1:
            row -= 1
        if misfit := _find_misfit(view, row):
            return f"{name} {misfit}"
    if step["kind"] == "conv":
        channels = step["out"]["dims"][1] // step["groups"]
        return f"a group has {channels} outputs" if channels % MULTIPLE else None
    return None


def read_cudnn_answers(text: str) -> dict[int, bool]:
    """From amp-cudnn-check: by step, whether cuDNN's choice uses tensor cores."""
    lines = re.findall(r"^step (\d+) '.*': planned, (.*)$", text, re.MULTILINE)
    return {int(index): "tensor cores" in answer.split(", ") for index, answer in lines}


def ask_cudnn(folder: Path, sm: int) -> dict[int, bool]:
    device = DEVICES / f"sm{sm}.json"
    if not device.exists():
        raise BenchError(f"cuDNN needs a description of the GPU, and {device} is none")
    return read_cudnn_answers(call("amp-cudnn-check", folder, device).stdout)


def judge(plan: Json, answers: dict[int, bool]) -> dict[int, str | None]:
    """For each candidate step, why it is off tensor cores; None if it is on them.

    Where cuDNN has answered, its answer stands in place of the conditions.
    """
    reasons: dict[int, str | None] = {}
    for index, step in enumerate(plan["steps"]):
        if not is_candidate(step):
            continue
        reasons[index] = find_obstacle(step)
        if answers.get(index):
            reasons[index] = None
        elif index in answers:
            reasons[index] = reasons[index] or "cuDNN chooses an engine without them"
    return reasons
