"""Constants keep their elements, whichever way the dialect stores them."""

import numpy as np
import onnx
import pytest
from harness import build, noise, tool


@pytest.mark.parametrize("mode", ["--exact", "--interpret"])
@pytest.mark.parametrize("count", [1, 2, 3, 16, 17])
def test_a_boolean_constant_keeps_its_false_elements(count, mode, tmp_path):
    mask, x = np.arange(count) % 3 == 1, noise(count)
    model = build(
        f"g (float[{count}] x) => (float[{count}] y) {{ y = Where (mask, x, zero) }}",
        mask=mask,
        zero=np.float32(0),
    )
    files = [tmp_path / name for name in ("m.onnx", "in.npz", "out.npz")]
    onnx.save(model, files[0])
    np.savez(files[1], x=x)
    tool("amp-run", files[0], "--inputs", files[1], "--output", files[2], mode)
    np.testing.assert_array_equal(np.load(files[2])["y"], np.where(mask, x, 0))
