"""Judges converted tosa and linalg by the stock mlir-opt and mlir-runner."""

import functools
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
LIBRARIES = ",".join(
    str(next(Path(os.environ["AMP_TOOLCHAIN"], "lib").glob(f"libmlir_{name}.so*")))
    for name in ("runner_utils", "c_runner_utils")
)
TO_LINALG = """func.func(tosa-to-scf, tosa-optional-decompositions,
    tosa-to-linalg-named, tosa-to-linalg, tosa-to-tensor, tosa-to-arith)"""
TO_LLVM = """convert-elementwise-to-linalg, canonicalize, convert-tensor-to-linalg,
    one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops},
    convert-linalg-to-loops, convert-bufferization-to-memref, expand-strided-metadata,
    lower-affine, convert-scf-to-cf, convert-to-llvm,
    reconcile-unrealized-casts"""
# Ten roundings' worth, as a relative L2 error.
TOLERANCES = {"f16": 10 * 2.0**-11, "bf16": 10 * 2.0**-8}
FUNCTION = re.compile(r"func\.func @(\w+)\(([^)]*)\) -> (\S+) \{")


def pipe(text, *command):
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def convert(text, dtype, *flags):
    return pipe(text, "amp-opt", "-", "--dtype", dtype, *flags)


def lower(text, *steps):
    pipeline = " ".join(", ".join(steps).split())
    return pipe(text, "mlir-opt", f"--pass-pipeline=builtin.module({pipeline})")


@functools.cache
def read(name):
    """`lowered` is linalg as upstream writes it."""
    if name == "lowered":
        return lower(read("tosa"), TO_LINALG)
    return (HERE / f"{name}.mlir").read_text()


def make_random(shape):
    return np.random.default_rng(list(shape)).uniform(-1, 1, shape)


def run(text, make_input=make_random):
    """Lower a module, and give each function's result for inputs of f32."""
    functions = FUNCTION.findall(text)
    lines = ["func.func private @printMemrefF32(tensor<*xf32>)", "func.func @run() {"]
    for name, arguments, result in functions:
        types = re.findall(r"tensor<\w+>", arguments)
        names = [f"%{name}{index}" for index in range(len(types))]
        for index, tensor in enumerate(types):
            shape = [int(size) for size in re.findall(r"(\d+)x", tensor)]
            # Rolled, so that inputs of one shape differ.
            data = np.roll(make_input(shape), 3 * index).astype("<f4").tobytes().hex()
            lines += [f'{names[index]} = arith.constant dense<"0x{data}"> : {tensor}']
        lines += [
            f"%{name} = call @{name}({', '.join(names)})"
            f" : ({', '.join(types)}) -> {result}",
            f"%{name}.any = tensor.cast %{name} : {result} to tensor<*xf32>",
            f"call @printMemrefF32(%{name}.any) : (tensor<*xf32>) -> ()",
        ]
    driver = "\n".join([*lines, "return", "}", "func.func @"])
    program = text.replace("func.func @", driver, 1)
    printed = pipe(
        lower(program, TO_LINALG, TO_LLVM),
        *("mlir-runner", "-e", "run", "--entry-point-result=void"),
        f"--shared-libs={LIBRARIES}",
    )
    results = [
        np.array(re.findall(r"[^][,\s]+", data.split("Unranked")[0]), float)
        for data in printed.split("data =")[1:]
    ]
    return dict(zip([name for name, _, _ in functions], results, strict=True))


@functools.cache
def run_original(name):
    return run(read(name))


@pytest.mark.parametrize("flags", ["f16", "bf16", "f16 --lists-only", "bf16 --allow *"])
@pytest.mark.parametrize(
    "name", ["tosa", "linalg", "lowered", "kept", "variety", "sums"]
)
def test_output_is_upstream_and_final(name, flags):
    converted = convert(read(name), *flags.split())
    generic = pipe(converted, "mlir-opt", "--mlir-print-op-generic")
    assert not re.search(r'["!#]amp\.', generic)

    def without_reasons(text):
        return re.sub(r'amp\.reason = "[^"]*"', "", text)

    again = convert(converted, *flags.split())
    assert without_reasons(again) == without_reasons(converted)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_tosa_stays_within_its_profile(dtype):
    converted = convert(read("tosa"), dtype)
    options = "profile=pro_int,pro_fp extension=bf16,controlflow"
    pipe(converted, "mlir-opt", f"--tosa-validate={options}")


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", ["tosa", "linalg", "lowered"])
def test_results_are_close_to_f32(name, dtype):
    results = run(convert(read(name), dtype))
    for function, expected in run_original(name).items():
        error = np.linalg.norm(results[function] - expected) / np.linalg.norm(expected)
        # None at all would mean that nothing went low.
        assert 0 < error < TOLERANCES[dtype], function


LONG_SUMS = """
func.func @dot(%x: tensor<8192xf32>) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %0 = linalg.dot ins(%x, %x : tensor<8192xf32>, tensor<8192xf32>)
      outs(%zero : tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func @matmul(%x: tensor<1x1x8192xf32>,
    %y: tensor<1x8192x1xf32>) -> tensor<1x1x1xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.matmul %x, %y, %zero, %zero : (tensor<1x1x8192xf32>, tensor<1x8192x1xf32>,
      tensor<1xf32>, tensor<1xf32>) -> tensor<1x1x1xf32>
  return %0 : tensor<1x1x1xf32>
}
func.func @conv(%x: tensor<1x2x2x2048xf32>) -> tensor<1x1x1x1xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.conv2d %x, %x, %zero, %zero, %zero {acc_type = f32,
      dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>,
      stride = array<i64: 1, 1>} : (tensor<1x2x2x2048xf32>, tensor<1x2x2x2048xf32>,
      tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x1x1x1xf32>
  return %0 : tensor<1x1x1x1xf32>
}
"""


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_sums_do_not_stall(dtype):
    """A sum of ones stops growing at 2048 in f16, and at 256 in bf16."""
    converted = convert(LONG_SUMS, dtype)
    assert len(re.findall(rf"on the allow list.*x{dtype}>, ", converted)) == 3
    results = run(converted, np.ones)
    assert [result.item() for result in results.values()] == [8192] * 3


def test_a_low_sum_does_stall():
    """So the test above can tell."""
    blunt = """
    func.func @dot(%x: tensor<8192xf32>) -> tensor<f32> {
      %zero = arith.constant dense<0.0> : tensor<f16>
      %low = arith.truncf %x : tensor<8192xf32> to tensor<8192xf16>
      %0 = linalg.dot ins(%low, %low : tensor<8192xf16>, tensor<8192xf16>)
          outs(%zero : tensor<f16>) -> tensor<f16>
      %1 = arith.extf %0 : tensor<f16> to tensor<f32>
      return %1 : tensor<f32>
    }
    """
    assert run(blunt, np.ones)["dot"] == 2048
    assert run(convert(blunt, "f16"), np.ones)["dot"] == 8192


def test_a_matmul_may_give_more_than_f16_holds():
    results = run(convert(LONG_SUMS, "f16"), lambda shape: np.full(shape, 8))
    assert results["dot"] == results["matmul"] == 8192 * 64


def test_functions_still_share_a_weight():
    weight = np.arange(256, dtype="<f4")
    function = """
    func.func @NAME(%x: tensor<256xf32>, %start: tensor<f32>) -> tensor<f32> {
      %w = arith.constant dense_resource<w> : tensor<256xf32>
      %0 = linalg.dot ins(%x, %w : tensor<256xf32>, tensor<256xf32>)
          outs(%start : tensor<f32>) -> tensor<f32>
      return %0 : tensor<f32>
    }
    """
    text = "".join(function.replace("NAME", name) for name in ("prefill", "decode"))
    blob = f'w: "0x04000000{weight.tobytes().hex()}"'
    text += "{-# dialect_resources: {builtin: {" + blob + "}} #-}"
    converted = convert(text, "f16")
    assert converted.count("dense_resource<w_f16>") == 2
    assert converted.count(weight.astype("<f2").tobytes().hex().upper()) == 1
