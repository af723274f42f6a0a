"""What `./dev bench counts` finds in plans, and that each limit can be missed."""

import copy
import json
from collections import Counter
from dataclasses import replace

import onnx
import pytest
from harness import build, noise, tool

from bench.performance import census, counts, kernels, plans, tensor_cores

MODEL = """g (float[2,16,8,8] x) => (float[2,8] y) {
  c = Conv(x, F)
  d = Conv<group = 16, pads = [1, 1, 1, 1]>(c, D)
  t = Sin(d)
  f = Flatten(t)
  y = MatMul(f, M)
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("counts")
    weights = {"F": noise(16, 16, 1, 1), "D": noise(16, 1, 3, 3), "M": noise(1024, 8)}
    onnx.save(build(MODEL, **weights), scratch / "m.onnx")
    flags = ["--lists-only", "--target", "sm_80", "-o", scratch / "m.plan"]
    tool("amp-opt", scratch / "m.onnx", *flags)
    return scratch / "m.plan"


@pytest.fixture(scope="module")
def row(folder):
    return census.take_census("ResNet-50", 2, folder)


def list_misses(row):
    return [verdict.limit for verdict in census.judge([row]) if not verdict.holds]


def test_a_real_plan_is_counted(folder, row):
    steps = json.loads((folder / "plan.json").read_text())["steps"]
    assert row.steps.total() == len(steps)
    weights = 2 * (16 * 16 + 16 * 9 + 1024 * 8)
    assert row.least_bytes == 4 * (2 * 1024 + 2 * 8) + weights < row.moved_bytes
    # The depthwise convolution is neither on tensor cores nor blamed for it.
    on_cores = 2 * 2048 * 16 + 2 * 16 * 1024
    assert row.tensor_core_share == on_cores / sum(step["flops"] for step in steps)
    assert row.off_tensor_cores == []
    assert all(k.registers > 0 and k.loads for k in row.kernels.values())
    assert 0 < row.peak_bytes <= row.arena_bytes


def test_each_limit_can_be_missed(row, capsys):
    good = replace(row, narrow=[], arena_bytes=120, peak_bytes=100)
    step = {"kind": "matmul", "name": "a|b", "flops": 1, "symbol": "loop_0"}
    spilling = {"loop_0": kernels.Kernel(255, 8, [2])}
    assert counts.print_counts([good, replace(good, sm=90)], cudnn=False) == 0
    printed = capsys.readouterr().out
    assert "not timings" in printed and "| sm_80, sm_90 |" in printed
    assert not list_misses(replace(good, steps=Counter(conv=60)))
    assert not list_misses(replace(good, narrow=[(step, "not aligned")]))
    for word, changes in {
        "60 steps": {"steps": Counter(conv=60, kernel=1)},
        "104 steps": {"steps": Counter(matmul=105), "title": "BERT-base"},
        "tensor cores": {"off_tensor_cores": [(step, "it is in f32")]},
        "spills": {"kernels": spilling},
        "16 bytes": {"narrow": [(step, None)]},
        "arena": {"arena_bytes": 121},
    }.items():
        (miss,) = list_misses(replace(good, **changes))
        assert word in miss
        assert counts.print_counts([replace(good, **changes)], cudnn=False) == 3


def kernel_step(*operands, moved=0, alignment=16):
    """Each operand is a buffer and its bytes. The last is written."""
    arguments = [
        {"buffer": buffer, "byte_size": size, "alignment": alignment, "writes": False}
        for buffer, size in operands
    ]
    arguments[-1]["writes"] = True
    return {"kind": "kernel", "arguments": arguments, "bytes": moved}


def make_plan(sizes, steps, outputs, constants=()):
    return {
        "buffers": [
            {"size": size, "constant": index in constants}
            for index, size in enumerate(sizes)
        ],
        "inputs": [{"buffer": 0}],
        "outputs": [{"buffer": buffer} for buffer in outputs],
        "steps": steps,
    }


@pytest.mark.parametrize(
    ("steps", "outputs", "peak"),
    [
        ([(0, 1), (1, 2), (2, 4, 3)], [3], 1100),
        ([(0, 1), (1, 2), (2, 3)], [1, 3], 1110),  # An output lives to the end.
        ([(0, 1), (1, 2), (2, 3), (1, 0, 2)], [2], 1111),  # So does what is read later.
        ([(4, 3), (4, 1), (0, 1, 2)], [2], 1001),  # An input lives from the start.
    ],
)
def test_the_peak_of_live_bytes(steps, outputs, peak):
    steps = [kernel_step(*((buffer, 1) for buffer in step)) for step in steps]
    plan = make_plan([1, 10, 100, 1000, 10**6], steps, outputs, constants=[4])
    assert plans.count_peak_bytes(plan) == peak


def test_the_least_bytes_take_a_weight_once_and_a_table_by_its_rows():
    gather = kernel_step((0, 8), (3, 10**6), (1, 64), moved=8 + 64 + 64)
    scale = kernel_step((1, 64), (4, 32), (2, 64), moved=160)
    plan = make_plan([8, 64, 64, 10**6, 32], [gather, scale, scale], [2], [3, 4])
    assert plans.count_least_bytes(plan) == 8 + 64 + 64 + 32


def view(dims, strides):
    return {"type": "f16", "offset": 0, "dims": dims, "strides": strides}


MATMUL = {
    "kind": "matmul",
    "lhs": view([1, 3, 16], [3, 16, 1]),
    "rhs": view([1, 16, 8], [128, 1, 16]),
    "out": view([1, 3, 8], [24, 8, 1]),
}
CONV = {
    "kind": "conv",
    "groups": 1,
    "input": view([1, 16, 5, 5], [400, 1, 80, 16]),
    "filter": view([8, 16, 1, 1], [16, 1, 16, 16]),
    "out": view([1, 8, 5, 5], [200, 1, 40, 8]),
}
ATTENTION = {"kind": "attention"} | {
    name: view([1, 2, 197, 64], [25216, 64, 128, 1])
    for name in ("query", "key", "value", "out")
}


@pytest.mark.parametrize(
    ("step", "operand", "changes", "why"),
    [
        (MATMUL, "lhs", {"type": "f32"}, "it is in f32"),
        (MATMUL, "out", {"dims": [1, 3, 7]}, "out has rows of 7"),
        (MATMUL, "rhs", {"dims": [1, 12, 8]}, "rhs has rows of 12"),
        (MATMUL, "lhs", {"strides": [60, 20, 1]}, "lhs has a stride of 20"),
        (MATMUL, "rhs", {"offset": 4}, "rhs is not aligned to 16 bytes"),
        (CONV, "input", {"dims": [1, 3, 5, 5]}, "input has rows of 3"),
        (ATTENTION, "key", {"offset": 1}, "key is not aligned to 16 bytes"),
    ],
)
def test_obstacles_to_tensor_cores(step, operand, changes, why):
    changed = copy.deepcopy(step)
    changed[operand] |= changes
    assert tensor_cores.judge({"steps": [step, changed]}, {}) == {0: None, 1: why}


def test_cudnn_overrules_the_conditions():
    answers = tensor_cores.read_cudnn_answers(
        "step 0 'a, tensor cores': planned, fused, no tensor cores, 0 bytes of space\n"
        "step 1 'b': planned, unfused, tensor cores, 0 bytes of workspace\n"
    )
    odd = CONV | {"out": view([1, 21, 5, 5], [525, 1, 105, 21])}
    depthwise = CONV | {"groups": 16, "filter": view([16, 1, 1, 1], [1, 1, 1, 1])}
    reasons = tensor_cores.judge({"steps": [CONV, odd, depthwise]}, answers)
    assert reasons == {0: "cuDNN chooses an engine without them", 1: None}


def write_kernel(name, load, registers, count):
    """It holds `count` loaded values at once, in at most so many registers."""
    loads = [f"ld.volatile.global.{load.format(i)}, [%p];" for i in range(count)]
    stores = [f"st.volatile.global.b32 [%p], %r{i};" for i in range(count)]
    lines = [
        f".visible .entry {name}(.param .u64 p) .maxnreg {registers}",
        "{",
        f".reg .b32 %r<{count + 4}>; .reg .b64 %p;",
        "ld.param.b64 %p, [p];",
        *loads,
        *stores,
        "ret;",
        "}\n",
    ]
    return "\n".join(lines)


def test_ptxas_finds_spills_and_the_ptx_gives_loads(tmp_path):
    file = tmp_path / "kernels.ptx"
    file.write_text(
        ".version 7.8\n.target sm_80\n.address_size 64\n"
        + write_kernel("wide", "v4.b32 {{%r0, %r1, %r2, %r3}}", 64, 1)
        + write_kernel("crowded", "b32 %r{}", 24, 64)
    )
    wide, crowded = kernels.assemble(file, 80).values()
    assert (wide.spill_bytes, wide.loads, wide.loads_wide) == (0, [16], True)
    assert (crowded.registers, crowded.loads) == (24, [4] * 64)
    assert crowded.spill_bytes > 0 and not crowded.loads_wide
    assert replace(wide, loads=[16, 2]).loads_wide
    assert not replace(wide, loads=[16, *[2] * 8]).loads_wide


@pytest.mark.parametrize(
    ("step", "exemption"),
    [
        (kernel_step((0, 256), (1, 16), (2, 512)), None),
        (kernel_step((0, 256), (2, 256), alignment=8), "not aligned"),
        (kernel_step((0, 20), (2, 40)), "not aligned"),
        (kernel_step((0, 16), (2, 512)), "not elementwise"),
        (kernel_step((0, 192), (2, 256)), "not elementwise"),
    ],
)
def test_which_loops_need_wide_loads(step, exemption):
    assert kernels.find_exemption(step) == exemption
