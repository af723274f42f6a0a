"""A session shares a process with PyTorch's OpenMP and oneDNN, and ONNX's protobuf."""

import pytest
from import_order import SESSION, check_order

PYTORCH = """
import onnx, onnxruntime, torch
torch.set_num_threads(2)
assert (torch.conv2d(torch.ones(8, 4, 64, 64), torch.ones(2, 4, 3, 3)) == 36).all()
onnx.checker.check_model(model, full_check=True)
onnxruntime.InferenceSession(model).run(None, {"image": image})
"""


@pytest.mark.parametrize(
    "steps",
    [(PYTORCH, SESSION, PYTORCH), (SESSION, PYTORCH, SESSION)],
    ids=["before", "after"],
)
def test_pytorch_is_imported(tmp_path, steps):
    check_order(tmp_path, *steps)
