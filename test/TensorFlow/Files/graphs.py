"""Makes TensorFlow graphs, runs the tools on them, and judges with TensorFlow."""

import filecmp
import functools
import json
import subprocess
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import (
    convert_variables_to_constants_v2,
)

v1 = tf.compat.v1
LOW = {"f16": tf.float16, "bf16": tf.bfloat16}
TOLERANCE = {"f16": 1e-2, "bf16": 8e-2}


def noise(*shape, seed=0, scale=1.0):
    return np.random.default_rng(seed).normal(0, scale, shape).astype(np.float32)


def weight(*shape, seed=1):
    return noise(*shape, seed=seed, scale=np.prod(shape[:-1]) ** -0.5)


def tool(*command, status=0):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=900
    )
    assert done.returncode == status, done.stderr
    return done


def relative_l2(got, want):
    got, want = np.asarray(got, np.float64), np.asarray(want, np.float64)
    assert got.shape == want.shape
    assert np.isfinite(got).all()
    return np.linalg.norm(got - want) / (np.linalg.norm(want) or 1)


def list_nodes(graph):
    return [*graph.node, *(n for f in graph.library.function for n in f.node_def)]


def count_casts(graph):
    floats = {t.as_datatype_enum for t in (tf.float32, *LOW.values())}
    return sum(
        node.op == "Cast" and {node.attr[k].type for k in ("SrcT", "DstT")} <= floats
        for node in list_nodes(graph)
    )


def list_types(graph, op):
    return {tf.as_dtype(n.attr["T"].type) for n in list_nodes(graph) if n.op == op}


def run_in_amp(path, feeds, *flags):
    np.savez("in.npz", **feeds)
    tool("amp-run", path, "--inputs", "in.npz", "--output", "out.npz", *flags)
    return dict(np.load("out.npz"))


class Case:
    """A graph whose inputs are x0, x1 and so on, and whose outputs y0, y1."""

    def __init__(self, graph, arrays):
        self.graph = graph
        self.feeds = {f"x{i}": np.asarray(a) for i, a in enumerate(arrays)}
        names = {node.name for node in graph.node}
        self.outputs = [f"y{i}" for i in range(len(names)) if f"y{i}" in names]
        self.flags = ["--outputs", ",".join(self.outputs)]
        Path("in.pb").write_bytes(graph.SerializeToString())

    @functools.cached_property
    def want(self):
        return self.run(self.graph)

    def run(self, graph):
        """Run it as it is written, with none of TensorFlow's own rewrites."""
        config = v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with tf.Graph().as_default(), v1.Session(config=config) as session:
            tf.import_graph_def(graph, name="")
            present = {node.name for node in graph.node}
            feeds = {f"{k}:0": v for k, v in self.feeds.items() if k in present}
            return session.run({name: f"{name}:0" for name in self.outputs}, feeds)

    def compare(self, got, tolerance):
        assert self.want
        for name, want in self.want.items():
            assert np.asarray(got[name]).dtype == np.asarray(want).dtype, name
            assert relative_l2(got[name], want) <= tolerance, name

    def check_run(self, path="in.pb", *flags, tolerance=1e-5):
        self.compare(run_in_amp(path, self.feeds, *self.flags, *flags), tolerance)

    def convert(self, *flags, dtype="f16"):
        """Convert, and check all that must hold of every result."""
        flags = [*self.flags, "--dtype", dtype, *flags]
        done = tool("amp-opt", "in.pb", "-o", "out.pb", "--report", "-", *flags)
        self.report, self.said = json.loads(done.stdout), done.stderr
        result = v1.GraphDef.FromString(Path("out.pb").read_bytes())
        self.compare(self.run(result), TOLERANCE[dtype])
        tool("amp-opt", "out.pb", "-o", "again.pb", *flags)
        is_same = filecmp.cmp("out.pb", "again.pb", shallow=False)
        assert is_same, "a second run changed the graph"
        return result


def make_specs(arrays, dynamic):
    def make(index, array):
        shape = [None if axis in dynamic else s for axis, s in enumerate(array.shape)]
        return tf.TensorSpec(shape, array.dtype, f"x{index}")

    return [make(index, np.asarray(array)) for index, array in enumerate(arrays)]


def name_outputs(results):
    return [tf.identity(y, f"y{i}") for i, y in enumerate(tf.nest.flatten(results))]


def trace(function, *arrays, dynamic=(), frozen=False, flat=False):
    """`flat` turns calls, If and While into Switch and Merge nodes."""
    traced = tf.function(lambda *xs: name_outputs(function(*xs)), autograph=False)
    concrete = traced.get_concrete_function(*make_specs(arrays, dynamic))
    if frozen or flat:
        concrete = convert_variables_to_constants_v2(concrete, lower_control_flow=flat)
    return Case(concrete.graph.as_graph_def(), arrays)


def build_v1(function, *arrays):
    """The graph that TensorFlow 1 would build."""
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            specs = make_specs(arrays, ())
            inputs = [v1.placeholder(s.dtype, s.shape, s.name) for s in specs]
            name_outputs(function(*inputs))
    finally:
        v1.enable_control_flow_v2()
    return Case(graph.as_graph_def(), arrays)
