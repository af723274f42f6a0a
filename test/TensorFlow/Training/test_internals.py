"""Pins the private APIs that amp_opt.tensorflow rests on."""

import inspect
import re
from pathlib import Path

import amp_opt
import pytest
import tensorflow as tf
from amp_opt._versions import TENSORFLOW, release
from amp_opt.tensorflow import _hooks, _internals
from keras_versions import KERASES, keras3, needs_keras3
from tensorflow.python.eager import context

# The leading parameters that each hook relies on.
PARAMETERS = {
    "look up a trace": "args kwargs tracing_options",
    "trace": "function_type type_context func_graph tracing_options",
    "build an op": "op_type_name name keywords",
    "add a node": "graph node_def inputs",
    "dispatch a failed call": "op args kwargs",
    "call back": "self token device args",
    "find an override": "self obj",
    "tape gradient": "self target sources output_gradients",
    "symbolic gradient": "ys xs grad_ys",
    "vectorize": "",
    "compute dtype": "self",
    "call a layer": "self",
    "build for fit": "self",
    "scale a loss": "self loss",
    "apply": "self grads trainable_variables",
    "unscale and apply": "self grads trainable_variables",
    "check finite": "self grads",
    "apply pairs": "self grads_and_vars",
}


@pytest.mark.parametrize("purpose", PARAMETERS)
def test_hook_points(purpose):
    expected = PARAMETERS[purpose].split()
    loaded = _hooks.loaded_frameworks()
    assert len(loaded) == 1 + len(KERASES)
    for framework in loaded:
        assert _hooks.HOOK_POINTS[framework].keys() <= PARAMETERS.keys()
        for point in _hooks.HOOK_POINTS[framework].get(purpose, ()):
            owner, name = _hooks.find_hook_point(framework, point)
            target = vars(owner)[name]
            parameters = inspect.signature(getattr(target, "fget", target)).parameters
            assert list(parameters)[: len(expected)] == expected, point


@pytest.mark.parametrize("point", ["gone:f", "eager.backprop:GradientTape.gone"])
def test_a_missing_hook_point_names_the_versions(point):
    line = f"^TensorFlow {tf.__version__} lacks .*gone.*supports TensorFlow 2.* to 2.*$"
    with pytest.raises(amp_opt.VersionError, match=line):
        _hooks.find_hook_point(TENSORFLOW, point)


def test_the_versions_are_among_those_that_are_said_to_be_tested():
    for each in _hooks.loaded_frameworks():
        assert release(each.oldest) <= release(each.version()) <= release(each.newest)


def test_no_other_module_reaches_into_tensorflow():
    private = re.compile(r"tensorflow\.(python|core)\b|tf\.__internal__|keras\.src")
    sources = Path(_internals.__file__).parent.glob("*.py")
    assert [p.name for p in sources if private.search(p.read_text())] == [
        "_internals.py"
    ]


def test_every_view_of_a_variable_has_one_master(keras, mirrored):
    keras.mixed_precision.set_global_policy("mixed_float16")
    with mirrored.scope():
        layer = keras.layers.Dense(1, use_bias=False)
        layer.build((1, 1))
    (master,) = _internals.master_variables([layer.kernel, tf.ones(1)])
    copies = mirrored.experimental_local_results(master)
    assert len(copies) == 2
    assert all(v is master for v in _internals.master_variables(copies))


def test_replicas_are_told_apart_and_meet_outside_loops(mirrored):
    seen = []

    def note():
        seen.append((_internals.local_replica(), _internals.replicas_can_meet()))

    def replica():
        note()
        tf.cond(tf.random.uniform(()) > 0, note, lambda: None)

    tf.function(lambda: mirrored.run(replica), autograph=False)()
    assert seen == [(0, True), (0, False), (1, True), (1, False)]


def test_grapplers_rewrite_is_off_for_converted_calls():
    def is_on():
        config = context.context().function_call_options.config_proto_serialized
        options = tf.compat.v1.ConfigProto.FromString(config).graph_options
        return (
            options.rewrite_options.auto_mixed_precision == options.rewrite_options.ON
        )

    tf.config.optimizer.set_experimental_options({"auto_mixed_precision": True})
    try:
        with _internals.without_grappler_mixed_precision():
            assert not is_on()
        assert is_on()
    finally:
        tf.config.optimizer.set_experimental_options({"auto_mixed_precision": False})


def test_keras_infers_shapes_in_scratch_graphs(keras):
    seen = []

    class Probe(keras.layers.Layer):
        def call(self, x):
            seen.append(_internals.is_scratch(x.graph))
            return x

    Probe()(keras.Input((1,)))
    assert seen and all(seen)


@needs_keras3
def test_keras3_scales_by_a_variable_that_the_graph_lists():
    optimizer = keras3.optimizers.LossScaleOptimizer(keras3.optimizers.SGD())
    optimizer.build([keras3.Variable(1.0)])
    graph = (
        tf.function(lambda: optimizer.dynamic_scale * 2).get_concrete_function().graph
    )
    (scale,) = _internals.master_variables([optimizer.dynamic_scale])
    assert [variable is scale for variable in _internals.variables_read(graph)] == [
        True
    ]
