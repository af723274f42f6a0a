"""The passes in another project's pass manager, and in a stock mlir-opt."""

import re
import subprocess

import pytest


@pytest.fixture(scope="module")
def npu_opt(build_example):
    build = build_example("pass-pipeline")

    def run(path, *arguments):
        command = [build / "npu-opt", build.parent / "source" / path, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def list_ops(text):
    return re.findall(r'= "?(\w+\.\w+).* tensor<\w+x(\w+)>$', text, re.MULTILINE)


def test_an_outside_dialect_is_converted_with_its_own_ops(npu_opt):
    done = npu_opt("model.mlir")
    assert list_ops(done.stdout) == [
        ("npu.convert", "f16"),
        ("npu.weight", "f16"),
        ("npu.weight", "f32"),
        ("npu.dense", "f16"),
        ("npu.squash", "f16"),
        ("npu.dense", "f16"),
        ("npu.convert", "f32"),
        ("npu.dense", "f32"),
    ]
    assert "data = dense<2.500000e-01> : tensor<8x8xf16>" in done.stdout
    assert "which overflows in f16" in done.stdout
    assert done.stderr == "3 of 4 ops and 512 of 640 FLOPs are low\n"


def test_its_casts_are_placed_afresh(npu_opt, tmp_path):
    first = npu_opt("model.mlir", "bf16")
    assert first.stderr == "4 of 4 ops and 640 of 640 FLOPs are low\n"
    (tmp_path / "converted.mlir").write_text(first.stdout)
    assert npu_opt(tmp_path / "converted.mlir", "bf16").stdout == first.stdout


def test_a_wrong_option_fails_the_pass(npu_opt):
    done = npu_opt("model.mlir", "f8")
    assert done.returncode == 1
    assert "dtype must be f16 or bf16" in done.stderr


def test_the_installed_plugin_converts_tosa(build_example):
    build = build_example("mlir-opt-plugin", "-DDTYPE=bf16")
    lowered = (build / "lowered.mlir").read_text()
    products = re.findall(r"batch_matmul .*x(\w+)>\) outs\(.*x(\w+)>\)", lowered)
    assert products == [("bf16", "f32")] * 2
    assert re.search(r"math\.tanh %\w+ : bf16", lowered)
    assert re.search(r"math\.exp %\w+ : f32", lowered)
