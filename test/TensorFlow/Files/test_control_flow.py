"""Functions, both kinds of control flow, and tensor lists."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from graphs import (
    LOW,
    build_v1,
    count_casts,
    list_nodes,
    list_types,
    noise,
    tool,
    trace,
    v1,
    weight,
)

X, STEPS = noise(4, 8), noise(5, 4, 8)
A, B, C = (weight(8, 8, seed=seed) for seed in range(3))


@tf.function
def layer(x, w):
    return tf.nn.relu(x @ w)


def calls(x):
    return layer(layer(x, tf.constant(A)), tf.constant(B)) @ C


def conditional(x, test):
    return tf.cond(test, lambda: tf.tanh(x @ A @ B), lambda: -(x @ C)) @ C


def two_conditionals_on_one_test(x, test):
    first = tf.cond(test, lambda: x @ A, lambda: x)
    return tf.cond(test, lambda: tf.ones([4, 8]), lambda: first @ B) @ C + first


def loop(x, count):
    def step(i, h, total):
        h = tf.tanh(h @ A)
        return i + 1, h, total + h

    return tf.while_loop(lambda i, *_: i < count, step, [0, x @ B, x * 0])[1:]


def nested(x, count):
    def step(i, h):
        inner = tf.while_loop(lambda j, _: j < i, lambda j, g: (j + 1, g @ A), [0, h])
        return i + 1, tf.cond(i % 2 > 0, lambda: tf.tanh(inner[1]), lambda: h @ B)

    return tf.while_loop(lambda i, _: i < count, step, [0, x])[1]


def scan(steps):
    return tf.scan(lambda h, x: tf.tanh(h @ A + x @ B), steps) @ C


def map_rows(steps):
    kinds = (tf.float32, tf.int32)
    return tf.map_fn(lambda x: (x @ A, tf.size(x)), steps, fn_output_signature=kinds)


def growing_list(x):
    def step(i, items):
        return i + 1, items.write(2 * i, x @ A * tf.cast(i, tf.float32))

    start = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    items = tf.while_loop(lambda i, _: i < 3, step, [0, start])[1]
    return items.stack(), items.size()


def case(x, index):
    return tf.switch_case(index, [lambda: x @ A, lambda: -x, lambda: x @ B]) @ C


BOTH_KINDS = {
    "true": (conditional, X, True),
    "false": (conditional, X, False),
    "one test twice": (two_conditionals_on_one_test, X, False),
    "a constant branch": (two_conditionals_on_one_test, X, True),
    "loop": (loop, X, np.int32(3)),
    "no trips": (loop, X, np.int32(0)),
    "nested": (nested, X, np.int32(4)),
    "scan": (scan, STEPS),
    "map": (map_rows, STEPS),
}
NEWER = {"calls": (calls, X), "list": (growing_list, X)}
CASES = {f"case {i}": (case, X, np.int32(i)) for i in (0, 1, 7)}


def check(made, dtype="f16", runs=True):
    result = made.convert(dtype=dtype)
    assert made.report["summary"]["low_flops_share"] == 1, made.said
    assert list_types(result, "MatMul") == {LOW[dtype]}
    if runs:
        made.check_run()
        made.check_run("out.pb", tolerance=1e-2 if dtype == "f16" else 8e-2)
    return result


@pytest.mark.parametrize("dtype", LOW)
@pytest.mark.parametrize("name", BOTH_KINDS | NEWER | CASES)
def test_functions(name, dtype):
    check(trace(*(BOTH_KINDS | NEWER | CASES)[name]), dtype)


@pytest.mark.parametrize("name", BOTH_KINDS | NEWER)
def test_functions_that_tensorflow_has_flattened(name):
    made = trace(*(BOTH_KINDS | NEWER)[name], flat=True)
    assert not {"If", "StatelessIf", "While", "StatelessWhile"} & {
        node.op for node in made.graph.node
    }
    check(made)


@pytest.mark.parametrize("name", BOTH_KINDS)
def test_tensorflow_1(name):
    made = build_v1(*BOTH_KINDS[name])
    assert "Merge" in {node.op for node in made.graph.node}
    check(made)


@pytest.mark.parametrize("build", [trace, build_v1])
@pytest.mark.parametrize("name", ["true", "false", "loop", "nested"])
def test_gradients_through_control_flow(name, build):
    function, *arrays = BOTH_KINDS[name]

    def differentiate(x, other):
        y = tf.nest.flatten(function(x, other))[0]
        return y, v1.gradients(y * y, x)

    made = build(differentiate, *arrays)
    assert tf.float16 in list_types(made.convert(), "MatMul")


def test_values_stay_low_across_calls():
    assert count_casts(check(trace(calls, X))) == 2


def test_a_loop_keeps_its_state_low_and_its_sum_wide():
    result = check(trace(loop, X, np.int32(3)))
    (node,) = (n for n in result.node if n.op == "StatelessWhile")
    kinds = [tf.as_dtype(each) for each in node.attr["T"].list.type]
    assert [kind for kind in kinds if kind.is_floating] == [tf.float16, tf.float32]


def test_a_function_is_cloned_for_a_call_that_needs_other_types():
    made = trace(lambda x: (layer(x, A), layer(x, B * 1e6)), X)
    result = made.convert()
    assert list_types(result, "MatMul") == {tf.float16, tf.float32}
    assert len(result.library.function) == 2


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("cell", [keras.layers.LSTM, keras.layers.GRU])
def test_recurrent_layers(cell, flat):
    keras.utils.set_random_seed(0)
    rnn = keras.layers.Bidirectional(cell(8, return_sequences=True))
    model = keras.Sequential([keras.Input([None, 8]), rnn, keras.layers.Dense(3)])
    made = trace(model, STEPS, dynamic=(0, 1), frozen=True, flat=flat)
    assert "TensorListStack" in {node.op for node in list_nodes(made.graph)}
    check(made)
    np.savez("sample.npz", **made.feeds)
    flags = ["--calibrate", "sample.npz", "--verify", "sample.npz", *made.flags]
    assert "within the tolerance" in tool("amp-opt", "in.pb", *flags).stderr


def test_an_assertion_keeps_its_types_and_still_fires():
    def guarded(x):
        y = x @ A
        with tf.control_dependencies([tf.debugging.assert_less(y, 50.0)]):
            return y @ B

    made = trace(guarded, X)
    result = check(made)
    made.feeds["x0"] = X * 100
    with pytest.raises(tf.errors.InvalidArgumentError, match="assertion failed"):
        made.run(result)


@pytest.mark.parametrize("calls", [1, 2])
def test_a_function_that_tensorflow_may_swap_keeps_its_name_and_signature(calls):
    attributes = {"api_implements": "cell", "api_preferred_device": "CPU"}

    @tf.function(experimental_attributes=attributes)
    def cell(x):
        rows = tf.raw_ops.TensorListFromTensor(tensor=x @ A, element_shape=[8])
        return rows, x @ B

    def twice(x):
        for _ in range(calls):
            rows, y = cell(x)
            stacked = tf.raw_ops.TensorListStack(
                input_handle=rows, element_shape=[8], element_dtype=tf.float32
            )
            x = stacked @ C + y
        return x

    made = trace(twice, X)
    (before,), (after,) = made.graph.library.function, check(made).library.function
    assert (after.signature, after.attr) == (before.signature, before.attr)
