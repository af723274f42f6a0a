"""enable(), `python -m amp_opt`, and what they say."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from amp_opt.tensorflow import _summary, disable, enable, function, reports
from keras_versions import keras2
from tiny_models import W, X, Y, assert_low_and_close, dense_model, step_for, update_of


def project(x):
    return tf.matmul(x, W)


def test_functions_that_exist_already_are_converted_until_disabled(said):
    step = tf.function(project)
    wide = step(X)
    enable()
    mixed = step(X)
    assert_low_and_close(mixed, wide)
    enable()
    assert np.array_equal(step(X), mixed)
    assert step.experimental_get_tracing_count() == 2
    disable()
    assert np.array_equal(step(X), wide)
    assert len(said()) == 1


def test_only_the_outermost_function_and_no_dataset(said):
    enable()
    inner = tf.function(project)
    data = tf.data.Dataset.from_tensors(X).map(lambda x: inner(x))
    np.testing.assert_allclose(next(iter(data)), X @ W, atol=1e-6)

    @tf.function
    def outer(x):
        return inner(x)

    assert_low_and_close(outer(X), X @ W)
    assert list(reports()) == ["outer"]
    tf.function(lambda x: x + 1)(X)
    _summary.at_exit()
    assert len(said()) == 1


def test_fit_gets_loss_scaling(keras, said):
    def update():
        model = dense_model(keras)
        model.compile(keras.optimizers.SGD(1e7), "mse", loss_weights=[1e-7])
        return update_of(model, lambda: model.fit(X, Y, shuffle=False, verbose=0))

    wide = update()
    enable()
    assert_low_and_close(update(), wide)
    (line,) = said()
    assert "dynamic loss scaling added" in line


@pytest.mark.parametrize("rewrite", ["", "_onednn_bfloat16"])
def test_on_top_of_tensorflows_rewrite(keras, rewrite):
    def update():
        model = dense_model(keras)
        step = function(step_for(model, keras.optimizers.SGD(1.0)))
        return update_of(model, lambda: step(X, Y))

    alone, option = update(), f"auto_mixed_precision{rewrite}"
    tf.config.optimizer.set_experimental_options({option: True})
    try:
        assert np.array_equal(update(), alone)
    finally:
        tf.config.optimizer.set_experimental_options({option: False})


def test_on_top_of_the_rewrite_of_tensorflow_1(said):
    def update(decorate, wrap):
        model = dense_model(keras2)
        optimizer = wrap(keras2.optimizers.legacy.SGD(1.0))

        @decorate
        def step():
            optimizer.minimize(
                lambda: tf.reduce_mean((model(X) - Y) ** 2), model.weights
            )

        return update_of(model, step)

    wide, rewrite = (
        update(tf.function, lambda plain: plain),
        tf.compat.v1.mixed_precision,
    )
    try:
        mixed = update(function, rewrite.enable_mixed_precision_graph_rewrite)
    finally:
        rewrite.disable_mixed_precision_graph_rewrite()
    assert_low_and_close(mixed, wide)
    assert "the step scales its own loss" in said()[0]


def gpu(name, *capability):
    return [{"device_name": name, "compute_capability": capability}]


@pytest.mark.parametrize(
    ("gpus", "dtype", "remark"),
    [
        ([], "f16", "TensorFlow sees no GPU, and runs f16 on the CPU"),
        (gpu("P100", 6, 0), "f16", "P100 has compute capability 6.0"),
        (gpu("V100", 7, 0), "f16", None),
        (gpu("V100", 7, 0), "bf16", "tensor cores for bf16 need 8.0"),
    ],
)
def test_a_device_that_gains_nothing_is_named(gpus, dtype, remark, said, monkeypatch):
    monkeypatch.setattr(_summary, "_gpus", lambda: gpus)
    function(project, dtype=dtype)(X)
    (line,) = said()
    assert f"ops in {dtype}, 100.0% of matmul and convolution FLOPs" in line
    assert remark in line if remark else "no speed-up" not in line


def test_at_exit_it_says_why_nothing_was_converted(said):
    enable()
    tf.function(lambda x: x @ tf.transpose(x))(X.astype(np.float64))
    _summary.at_exit()
    assert said()[-1].startswith("amp_opt: nothing was converted: <lambda>: ")
    assert "f64" in said()[-1]


def run(*arguments, folder=None):
    command = [sys.executable, "-m", "amp_opt", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder)


def test_a_program_runs_as_under_python(tmp_path):
    (tmp_path / "beside.py").write_text("STATUS = 7")
    (tmp_path / "train.py").write_text(
        "import sys, beside\n"
        "print(__name__, sys.argv[1:], 'tensorflow' in sys.modules)\n"
        "sys.exit(beside.STATUS)\n"
    )
    for program, folder in [
        ([tmp_path / "train.py"], None),
        (["-m", "train"], tmp_path),
    ]:
        done = run("--dtype", "bf16", *program, "--dtype", "x", "-h", folder=folder)
        assert (done.returncode, done.stdout) == (
            7,
            "__main__ ['--dtype', 'x', '-h'] False\n",
        )
        assert (
            "nothing was converted: the program did not import TensorFlow"
            in done.stderr
        )


def test_a_program_without_a_tf_function(tmp_path):
    (tmp_path / "train.py").write_text("import tensorflow as tf\ntf.ones(2) + 1\n")
    done = run(tmp_path / "train.py")
    assert done.returncode == 0
    assert "amp_opt: nothing was converted: no tf.function ran" in done.stderr


def test_a_missing_program(tmp_path):
    done = run(tmp_path / "train.py")
    assert done.returncode == 2 and "cannot open" in done.stderr
