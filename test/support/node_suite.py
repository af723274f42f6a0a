"""ONNX's node tests on float, integer and boolean tensors, run through amp-run."""

import functools
import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from backend_suite import DATA, load_case
from onnx import TensorProto, helper, numpy_helper

# FLOAT to UINT64, and BFLOAT16.
PLAIN = {*range(1, 14), TensorProto.BFLOAT16} - {TensorProto.STRING}
ROUTES = {
    "cpu": ["--device", "cpu"],
    "cuda": ["--device", "cuda", "--embed-kernel-ir"],
    "interpreter": ["--interpret"],
}
# The cases that do not pass, by what happens instead. The tests hold each to that.
EXCEPTIONS = {
    "refused": re.compile(
        r"adagrad|adam|momentum|ai_onnx_ml|^det_|flexattention(?!.*expanded)"
        r"|image_decoder|melweightmatrix|^scan_sum|tfidf|^training_dropout(?!_zero)"
    ),
    # The stored outputs are not ONNX Runtime's, which amp-run gives with a warning.
    "disputed": re.compile(
        r"downsample_scales_\w+_align_corners|maxunpool_export_with_output_shape"
    ),
    # Where the answer is 0, the stored outputs hold rounding beyond their tolerance.
    "noisy": re.compile(r"^dft_inverse"),
    "random": re.compile(r"bernoulli"),
}


@dataclass
class NodeCase:
    name: str
    model: onnx.ModelProto  # Every name in it starts with the case's.
    feeds: dict
    expected: dict
    tolerances: dict

    @property
    def fate(self):
        found = (fate for fate, names in EXCEPTIONS.items() if names.search(self.name))
        return next(found, "passes")

    @property
    def opsets(self):
        return tuple(sorted((o.domain, o.version) for o in self.model.opset_import))


def to_array(tensor):
    """amp-run takes and gives bf16 as f32."""
    array = numpy_helper.to_array(tensor)
    return array.astype(np.float32) if array.dtype == ml_dtypes.bfloat16 else array


@functools.cache
def load_node_cases():
    cases = []
    for file in sorted(DATA.glob("node/*/model.onnx")):
        graph = onnx.load(file).graph
        values = [*graph.input, *graph.output]
        if not {value.type.tensor_type.elem_type for value in values} <= PLAIN:
            continue
        case = load_case(file)
        feeds = {name: to_array(tensor) for name, tensor in case.inputs.items()}
        expected = {
            value.name: to_array(
                onnx.load_tensor(file.parent / f"test_data_set_0/output_{index}.pb")
            )
            for index, value in enumerate(case.model.graph.output)
        }
        # The defaults of the suite's own runner.
        tolerances = {"rtol": 1e-3, "atol": 1e-7}
        if (own := file.with_name("data.json")).exists():
            tolerances |= json.loads(own.read_text())
        name = file.parent.name.removeprefix("test_")
        cases.append(NodeCase(name, case.model, feeds, expected, tolerances))
    return cases


def merge(cases):
    """One model in which cases of the same opsets lie side by side."""
    graph = onnx.GraphProto()
    for case in cases:
        graph.MergeFrom(case.model.graph)
    return helper.make_model(graph, opset_imports=cases[0].model.opset_import)


def run_model(model, feeds, *args):
    """The outputs, or None if amp-run refuses the model, and what it said."""
    double = Path(os.environ["AMP_BUILD_DIR"], "test", "cuda-double")
    variables = os.environ | {"AMP_CUDA_LIBRARY_PATH": str(double)}
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(model, f"{scratch}/model.onnx")
        np.savez(f"{scratch}/in.npz", **feeds)
        command = ["amp-run", "model.onnx", "--inputs", "in.npz" if feeds else "random"]
        command += ["--output", "out.npz", "--threads", "1", *args]
        done = subprocess.run(
            command, cwd=scratch, env=variables, capture_output=True, text=True
        )
        assert done.returncode in (0, 1), done.stderr
        assert "cuda double:" not in done.stderr, done.stderr
        if done.returncode:
            return None, done.stderr
        with np.load(f"{scratch}/out.npz") as outputs:
            return dict(outputs), done.stderr


def run_cases(cases, *args):
    feeds = {name: array for case in cases for name, array in case.feeds.items()}
    return run_model(merge(cases), feeds, *args)


def find_fault(case, outputs):
    """How the outputs differ from the stored ones, if they do."""
    for name, expected in case.expected.items():
        try:
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(
                    outputs[name], expected, strict=True, **case.tolerances
                )
            else:
                np.testing.assert_array_equal(outputs[name], expected, strict=True)
        except AssertionError as error:
            return f"{name}: {error}"
    return None
