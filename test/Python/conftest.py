"""Small models, saved where the package can read them."""

import onnx
import pytest
from harness import build


@pytest.fixture
def save(tmp_path):
    """Save a model, given as text or built, and return its path."""

    def save(model, name="model.onnx", **weights):
        model = build(model, **weights) if isinstance(model, str) else model
        onnx.save(model, tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def mlp(save):
    return save("""mlp (float[n,8] x) => (float[n,8] y) {
        [first] a = MatMul(x, W0)
        [bend] b = Relu(a)
        [second] y = MatMul(b, W1) }""")


@pytest.fixture
def pair(save):
    """It works only where its inputs have as many rows."""
    return save(
        """pair (float[n,8] x, float[m,8] z) => (float[n,16] y) {
        [join] y = Concat<axis=1>(x, z) }""",
        "pair.onnx",
    )


@pytest.fixture
def misshapen(save):
    return save(
        """misshapen (float[2,7] x) => (float[2,8] y) {
        [product] y = MatMul(x, W0) }""",
        "misshapen.onnx",
    )


@pytest.fixture
def mistyped(save):
    return save(
        """mistyped (float[2,8] x, float16[2,8] h) => (float[2,8] y) {
        [scale] y = Mul(x, h) }""",
        "mistyped.onnx",
    )
