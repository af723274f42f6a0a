"""amp_opt.tensorflow.function behaves as tf.function does, in a low type."""

import gc

import amp_opt
import numpy as np
import pytest
import tensorflow as tf
from amp_opt.tensorflow import function
from tensorflow.python.eager import context
from tiny_models import W, X, assert_low_and_close, matmul_types


def project(x):
    return tf.matmul(x, W)


@pytest.mark.parametrize(
    "keywords", [{}, {"jit_compile": True}, {"autograph": False}, {"dtype": "bf16"}]
)
def test_runs_low_and_keeps_its_signature(keywords):
    result = function(**keywords)(project)(X)
    assert result.dtype == tf.float32
    dtype = keywords.get("dtype", "f16")
    assert_low_and_close(result, X @ W, 5e-3 if dtype == "f16" else 2e-2)
    assert matmul_types("project") == {dtype}


def test_structures_defaults_and_python_arguments():
    @function
    def step(batch, double=False, *, bias=None):
        y = project(batch["x"]) * (2 if double else 1)
        return {"y": y, "rest": (bias, tf.RaggedTensor.from_tensor(y))}

    result = step({"x": X}, double=True)
    assert_low_and_close(result["y"], 2 * X @ W)
    assert result["rest"][0] is None
    assert result["rest"][1].to_list() == result["y"].numpy().tolist()


def test_retraces_when_tf_function_would():
    loose = function(project, input_signature=[tf.TensorSpec([None, 4])])
    exact = function(project)
    for rows in (8, 3, 8):
        assert_low_and_close(loose(X[:rows]), X[:rows] @ W)
        assert_low_and_close(exact(X[:rows]), X[:rows] @ W)
    assert loose.experimental_get_tracing_count() == 1
    assert exact.experimental_get_tracing_count() == 2
    assert_low_and_close(loose.get_concrete_function()(tf.constant(X)), X @ W)


def test_methods_make_their_variables_on_the_first_call():
    class Projection(tf.Module):
        def __init__(self, factor):
            self.factor, self.w = factor, None

        @function
        def __call__(self, x):
            if self.w is None:
                self.w = tf.Variable(W * self.factor)
            return x @ self.w

    for factor in (1, 3):
        module = Projection(factor)
        assert_low_and_close(module(X), X @ W * factor)
        module.w.assign(-W)
        assert_low_and_close(module(X), X @ -W)


def test_a_variable_that_starts_from_an_argument():
    made = []

    @function
    def step(x, w):
        if not made:
            made.append(tf.Variable(w))
        return x @ made[0]

    for w in (W, -W):
        assert_low_and_close(step(tf.constant(X), tf.constant(w)), X @ W)


def test_control_flow_side_effects_and_nested_functions():
    total, inner = tf.Variable(np.zeros((8, 2), np.float32)), tf.function(project)

    @function
    def step(x, count):
        for index in tf.range(count):
            if index % 2 == 0:
                total.assign_add(inner(x))

    assert step(X, tf.constant(3)) is None
    assert_low_and_close(total, 2 * X @ W)
    np.testing.assert_allclose(inner(X), X @ W, atol=1e-6)


def test_twice_is_as_once(said):
    once = function(project)(X)
    assert np.array_equal(function(function(project))(X), once)
    assert np.array_equal(function(tf.function(project))(X), once)
    assert len(said()) == 1


def test_inside_a_plain_tf_function():
    inner = function(
        lambda x: tf.cond(x[0, 0] < 9, lambda: project(x), lambda: x[:, :2])
    )
    assert_low_and_close(tf.function(lambda x: inner(x) + 1)(X), X @ W + 1)


def test_under_an_outer_tape_it_is_f32_and_says_so(said):
    w = tf.Variable(W)
    forward = function(lambda x: x @ w)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(forward(X)) * 1e-9
    np.testing.assert_allclose(
        tape.gradient(loss, w), X.T @ np.full((8, 2), 1e-9), 1e-5
    )
    assert "runs unconverted: a GradientTape outside it" in said()[0]
    assert_low_and_close(forward(X), X @ W)


def test_options_reach_the_compiler(said):
    result = function(project, deny=["MatMul"])(X)
    np.testing.assert_allclose(result, X @ W, atol=1e-6)
    (line,) = said()
    assert "project: nothing went low" in line and "--deny 'MatMul'" in line


def test_options_that_give_way_to_the_callers_are_named(said):
    inner = function(project, deny=["MatMul"])
    assert_low_and_close(function(lambda x: inner(x))(X), X @ W)
    assert "project: is converted with the function that calls it" in said()[0]


def test_wrong_arguments_are_refused_at_once():
    with pytest.raises(ValueError, match="'f16' or 'bf16'"):
        function(project, dtype="float8")
    with pytest.raises(TypeError, match="denny"):
        function(project, denny=["MatMul"])
    with pytest.raises(TypeError, match="keeps its signature"):
        function(project, low_io=["x"])


def test_a_failed_conversion_is_raised_on_every_call():
    step = function(project, deny=["MatMul"], min_low_share=0.9)
    for _ in range(2):
        with pytest.raises(amp_opt.MissedError, match="tf.function 'project'"):
            step(X)


def test_run_time_errors_keep_their_source_lines():
    @function
    def step(x):
        return tf.debugging.check_numerics(project(x), "the projection")

    with pytest.raises(tf.errors.InvalidArgumentError, match="test_function.py"):
        step(X * np.inf)


def test_a_saved_model_holds_the_f32_graph(tmp_path):
    class Trainer(tf.Module):
        def __init__(self):
            self.w = tf.Variable(W)

        @function(input_signature=[tf.TensorSpec([8, 4])])
        def train(self, x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(x @ self.w)
            self.w.assign_sub(tape.gradient(loss, self.w))

    module, gradient = Trainer(), X.T @ np.full((8, 2), 1 / 16)
    module.train(X)
    assert_low_and_close(W - module.w, gradient)
    tf.saved_model.save(module, str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    loaded.train(X)
    np.testing.assert_allclose(module.w - loaded.w, gradient, atol=1e-6)


def test_converted_functions_are_freed():
    def registered():
        return {
            name for name in context.context().list_function_names() if "_amp" in name
        }

    before, step = registered(), function(lambda x: tf.function(project)(x))
    step(X)
    added = registered() - before
    del step
    gc.collect()
    assert len(added) == 2 and not added & registered()
