"""The models of ONNX's backend test suite, which between them use every operator."""

from collections import defaultdict

import onnx
import pytest
from backend_suite import DATA, list_fed, qualify_names
from harness import tool

FILES = {
    str(file.relative_to(DATA)).removesuffix("/model.onnx"): file
    for file in sorted([*DATA.glob("*/*/model.onnx"), *DATA.glob("light/*.onnx")])
}
# Starting the tool is most of the cost, so this many models share one graph.
BATCH = 24
ERRORS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


def is_valid(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except ERRORS:
        return False
    return True


def convert_validly(file, output, *args):
    tool("amp-opt", file, "-o", output, *args)
    model, result = onnx.load(file), onnx.load(output)
    assert result.graph.output == model.graph.output
    assert list_fed(result) == list_fed(model)
    if is_valid(model):
        onnx.checker.check_model(result, full_check=True)


@pytest.fixture(scope="module")
def batches(tmp_path_factory):
    """Files that each hold models of one version and one kind, side by side."""
    groups = defaultdict(list)
    for name, file in FILES.items():
        model = onnx.load(file)
        qualify_names(model, name)
        opsets = tuple((each.domain, each.version) for each in model.opset_import)
        groups[model.ir_version, opsets, is_valid(model)].append(model)
    folder, files = tmp_path_factory.mktemp("batches"), []
    for (_, _, valid), models in groups.items():
        for start in range(0, len(models), BATCH):
            merged = models[start]
            for model in models[start + 1 : start + BATCH]:
                merged.graph.MergeFrom(model.graph)
            assert is_valid(merged) == valid
            files.append(folder / f"{len(files)}.onnx")
            onnx.save(merged, files[-1])
    return files


def test_the_package_has_the_suite():
    assert {name.split("/")[0] for name in FILES} >= {"light", "node", "simple"}


# The expanded forms repeat the same few operators, and so come only in batches.
@pytest.mark.parametrize("name", [name for name in FILES if "expanded" not in name])
def test_it_converts_with_every_op_allowed(name, tmp_path):
    convert_validly(FILES[name], tmp_path / "out.onnx", "--allow", "*")


@pytest.mark.parametrize("flags", ["", "--allow *"])
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_all_convert_to_valid_models(dtype, flags, batches, tmp_path):
    for file in batches:
        convert_validly(file, tmp_path / "out.onnx", "--dtype", dtype, *flags.split())
