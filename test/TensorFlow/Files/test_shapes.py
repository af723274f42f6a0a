"""The shape check refuses the input shapes that TensorFlow does, and no others."""

import subprocess

import pytest
import tensorflow as tf
from graphs import Case, make_specs, name_outputs, noise, weight


def up(sizes, padding):
    return lambda x: tf.nn.conv2d_transpose(x, weight(3, 3, 2, 8), sizes, 2, padding)


def branch(x):
    small = tf.reduce_max(x) < 1e9
    return tf.cond(small, lambda: tf.reshape(x, [-1]), lambda: tf.reshape(x, [128]))


SIDES = [(1, side, side, 8) for side in (3, 4, 5)] + [(2, 4, 4, 8)]
CASES = {
    "transposed": (up([1, 8, 8, 2], "SAME"), SIDES),
    "transposed, odd": (up([1, 7, 7, 2], "SAME"), SIDES),
    "transposed, unpadded": (up([1, 10, 9, 2], "VALID"), SIDES),
    "slice": (lambda x: tf.slice(x, [0, 1, 4, 0], [1, 3, -1, 8]), SIDES),
    "ensure": (lambda x: tf.ensure_shape(x, [None, 4, 4, 8]), SIDES),
    "broadcast": (lambda x: tf.broadcast_to(x, [1, 4, 4, 8]), [(1, 1, 4, 1), *SIDES]),
    "sum": (lambda x: tf.add_n([x, noise(1, 4, 4, 8)]), [(1, 1, 4, 8), *SIDES]),
    "bias": (lambda x: tf.nn.bias_add(x, x[0, 0, :, 0]), [(1, 1, 1, 8), (1, 1, 8, 8)]),
    "gather": (lambda x: tf.gather(x, tf.shape(x)[1] - 4, axis=3), SIDES),
    "groups": (
        lambda x: tf.nn.conv2d(x, weight(1, 1, 4, 2), 1, "SAME"),
        [(1, 2, 2, channels) for channels in (4, 6, 8)],
    ),
}


def trace_any(function, shape, rank_is_known=True):
    """The graph for inputs of any size, and whether TensorFlow runs it on `shape`."""
    x = noise(*shape)
    specs = (
        make_specs([x], range(4)) if rank_is_known else [tf.TensorSpec(None, name="x0")]
    )
    concrete = tf.function(lambda x: name_outputs(function(x))).get_concrete_function(
        *specs
    )
    return Case(concrete.graph.as_graph_def(), [x])


def runs_in_tensorflow(case):
    try:
        case.run(case.graph)
    except tf.errors.OpError:
        return False
    return True


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_is_tensorflows(name):
    function, shapes = CASES[name]
    verdicts = {}
    for shape in shapes:
        verdicts[shape] = runs_in_tensorflow(trace_any(function, shape))
        flag = "--input-shape=x0=" + "x".join(map(str, shape))
        done = subprocess.run(
            ["amp-opt", "in.pb", "--check-only", flag], capture_output=True
        )
        assert done.returncode == (not verdicts[shape]), (shape, done.stderr)
    assert set(verdicts.values()) == {True, False}


def test_a_branch_that_is_not_taken_need_not_suit_the_input():
    trace_any(branch, (1, 3, 3, 8)).check_run()


def test_an_input_of_unknown_rank():
    case = trace_any(lambda x: tf.matmul(x, x, transpose_b=True), (2, 3, 4), False)
    case.check_run()
    case.convert()
