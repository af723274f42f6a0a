"""The tools as a user meets them: flags, files, exit statuses and messages."""

import json
import os
import re
import resource
from pathlib import Path

import numpy as np
import onnx
import pytest
from evaluator import open_session
from harness import build, noise, relative_l2, tool

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/classifier.onnx"
DOUBLE = Path(os.environ["AMP_BUILD_DIR"], "test/cuda-double")
IMAGE = np.random.default_rng(0).normal(size=(2, 3, 32, 32)).astype(np.float32)
XY = "g (float[8,8] x) => (float[8,8] y)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Work in a folder with an awkward name, which holds the example and its input."""
    home = tmp_path / "mön dossier 模型"
    home.mkdir()
    monkeypatch.chdir(home)
    Path("model.onnx").write_bytes(EXAMPLE.read_bytes())
    np.savez("in.npz", image=IMAGE)
    return home


def get_error(saved):
    (want,) = open_session(onnx.load(EXAMPLE), optimize=False).run(
        None, {"image": IMAGE}
    )
    return relative_l2(np.load(saved)["log_probabilities"], want)


def test_convert_then_run(folder):
    said = tool("amp-opt", folder / "model.onnx", "-o", folder / "low é.onnx").stderr
    assert (
        "9 of 10 ops low, 100.0% of matmul and convolution FLOPs low, 2 casts" in said
    )
    assert "weights 11.8 kB -> 5.9 kB" in said
    tool(
        "amp-run",
        folder / "low é.onnx",
        "--inputs",
        folder / "in.npz",
        "--output",
        folder / "out é.npz",
    )
    assert 1e-6 < get_error("out é.npz") < 1e-2


@pytest.mark.parametrize("inputs", ["in.npz", "image=a b.npy", "arrays"])
def test_inputs_in_every_form(inputs):
    np.save("a b.npy", IMAGE.astype(np.float64))
    Path("arrays").mkdir()
    np.save("arrays/image.npy", IMAGE)
    tool(
        "amp-run",
        "model.onnx",
        "--inputs",
        inputs,
        "--output",
        "out.npz",
        "--device",
        "cpu",
    )
    assert get_error("out.npz") < 1e-5


def test_mlir_and_saved_plans_run(monkeypatch):
    monkeypatch.setenv("AMP_CUDA_LIBRARY_PATH", str(DOUBLE))
    shape = [
        "--input-shape",
        "image=2x3x32x32",
        "--target",
        "sm_80",
        "--lists-only",  # On a GPU, so small a model is not worth its casts.
        "--embed-kernel-ir",
    ]
    for name in ["m.mlir", "m.plan", "m.plan"]:  # The second plan replaces the first.
        tool("amp-opt", "model.onnx", "-o", name, *shape)
        done = tool(
            "amp-run",
            name,
            "--inputs",
            "in.npz",
            "--output",
            "out.npz",
            "--embed-kernel-ir",
        )
        assert "running on the GPU" in done.stderr
        assert 1e-6 < get_error("out.npz") < 1e-2
    assert not list(Path().glob(".*"))


def test_without_a_gpu_it_takes_the_cpu_and_says_so(monkeypatch):
    monkeypatch.setenv("AMP_CUDA_LIBRARY_PATH", str(DOUBLE))
    monkeypatch.setenv("AMP_DOUBLE_FAIL", "cuInit")
    random = ["--inputs", "random", "--input-shape", "image=1x3x32x32"]
    done = tool("amp-run", "model.onnx", *random, "--amp", "--bench", "--json")
    assert "running on the CPU" in done.stderr
    assert "synthetic" in done.stderr
    result = json.loads(done.stdout)
    assert result["device"] == "cpu"
    assert min(result["median_ms"], result["compile_ms"], result["peak_bytes"]) > 0


@pytest.mark.parametrize("missing", ["libcudnn.so.9", "libcublasLt.so.13"])
def test_a_missing_cuda_library_is_named(missing, folder, monkeypatch):
    for library in {"libcuda.so.1", "libcudnn.so.9", "libcublasLt.so.13"} - {missing}:
        Path(library).symlink_to(DOUBLE / library)
    monkeypatch.setenv("AMP_CUDA_LIBRARY_PATH", str(folder))
    said = tool(
        "amp-run", "model.onnx", "--inputs", "in.npz", "--device", "cuda", status=1
    ).stderr
    assert missing in said
    assert "pip install" in said


def test_an_input_with_a_default_may_be_left_out():
    model = build(
        "g (float[8,8] x, float[8,8] W0) => (float[8,8] y) { y = MatMul(x, W0) }"
    )
    onnx.save(model, "m.onnx")
    for given, weight in [
        ({}, noise(8, 8)),
        ({"W0": noise(8, 8, seed=5)}, noise(8, 8, seed=5)),
    ]:
        np.savez("in.npz", x=np.eye(8, dtype=np.float32), **given)
        tool(
            "amp-run",
            "m.onnx",
            "--inputs",
            "in.npz",
            "--output",
            "out.npz",
            "--device",
            "cpu",
        )
        assert np.array_equal(np.load("out.npz")["y"], weight)


def test_the_report_gives_each_decision():
    tool(
        "amp-opt",
        "model.onnx",
        "-o",
        "out.onnx",
        "--deny",
        "Gemm",
        "--report",
        "r.json",
    )
    report = json.loads(Path("r.json").read_text())
    assert (report["version"], report["status"]) == (1, "ok")
    convolutions = 32 * 32 * 16 * 27 + 16 * 16 * 16 * 144
    assert report["summary"]["low_flops_share"] == pytest.approx(
        convolutions / (convolutions + 160)
    )
    assert len(report["ops"]) == report["summary"]["ops"] == 10
    decision = {
        "name": "logits",
        "op": "Gemm",
        "list": "deny",
        "type": "f32",
        "reason": "on the deny list by --deny 'Gemm'",
    }
    assert decision.items() <= report["ops"][8].items()


def test_a_missed_share_writes_only_the_report():
    args = ["--deny", "Conv", "--min-low-share", "0.9", "--report", "-"]
    done = tool("amp-opt", "model.onnx", "-o", "out.onnx", *args, status=3)
    assert json.loads(done.stdout)["status"] == "missed"
    assert not Path("out.onnx").exists()


@pytest.mark.parametrize(
    "command",
    [
        "amp-opt",
        "amp-opt model.onnx --no-such-flag",
        "amp-opt model.onnx --dtype f8",
        "amp-opt model.onnx --input-shape image=1xtwo",
        "amp-opt model.onnx --allow Conv --deny Conv",
        "amp-opt model.onnx -o m.plan",
        "amp-opt model.onnx -o m.plan --target sm_50",
        "amp-opt model.onnx -o m.pt2",
        "amp-opt model.onnx --target h100",
        "amp-opt model.onnx --allow Conv --unlist Conv",
        "amp-opt model.onnx --tolerance 1e-2",
        "amp-opt model.onnx --verify in.npz --tolerance -1",
        "amp-opt model.onnx --verify in.npz --tolerance nan",
        "amp-opt model.onnx --verify in.npz --tolerance y=",
        "amp-opt model.onnx --verify in.npz --tolerance 1 --tolerance 2",
        "amp-opt model.onnx --verify=",
        "amp-opt model.onnx --policy=",
        "amp-opt model.onnx --check-only --verify in.npz",
        "amp-opt model.onnx --repair-only --low-io image",
        "amp-opt model.onnx --amp-repair --calibrate in.npz",
        "amp-opt model.onnx -o - --save-policy -",
        "amp-opt model.onnx --report - --save-policy -",
        "amp-run model.onnx --inputs in.npz --low-io image",
        "amp-run m.plan --inputs in.npz --amp --verify in.npz",
        "amp-run model.onnx --inputs in.npz --interpret --device cuda",
        "amp-run model.onnx",
        "amp-run model.onnx --inputs in.npz --device tpu",
        "amp-run model.onnx --inputs in.npz --dtype bf16",
    ],
)
def test_a_wrong_command_line_gives_2(command):
    assert tool(*command.split(), status=2).stderr


@pytest.mark.parametrize(
    "flags",
    [
        "--calibrate in.npz",
        "--verify in.npz",
        "--explain logits",
        "--save-policy p.json",
        "--report r.html",
    ],
)
def test_a_question_needs_no_output_and_prints_no_model(flags):
    assert "func.func" not in tool("amp-opt", "model.onnx", *flags.split()).stdout
    assert (
        "func.func" in tool("amp-opt", "model.onnx", *flags.split(), "-o", "-").stdout
    )


@pytest.mark.parametrize(("program", "most"), [("amp-opt", 42), ("amp-run", 52)])
def test_help_is_short_and_has_no_flag_of_llvm(program, most):
    lines = tool(program, "--help").stdout.splitlines()
    assert len(lines) <= most
    assert max(map(len, lines)) <= 88
    sources = (EXAMPLE.parents[1] / "tools/libamp").iterdir()
    code = "".join(path.read_text() for path in sources)
    ours = set(re.findall(r'makeFlag<.+>\(\s*"([\w-]+)"', code))
    shown = set(re.findall(r"^ +--?([\w-]+)", "\n".join(lines), re.MULTILINE))
    assert shown - ours == {"help", "help-list", "version"}


BAD_FILES = {
    "No such file": None,
    "is empty": b"",
    "truncated": EXAMPLE.read_bytes()[:5000],
    "no opset": EXAMPLE.read_bytes()[:-6],
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "HTML": b"<!DOCTYPE html>",
    "zip archive": b"PK\x03\x04 and so on",
    "'y' reads 'z'": build(XY + "{ y = Relu(z) }"),
    "depends on this node": build(XY + "{ a = Relu(y)  y = Relu(a) }"),
    "'y' is defined twice": build(XY + "{ y = Relu(x)  y = Tanh(x) }"),
    "nothing produces the output 'y'": build(XY + "{ a = Relu(x) }"),
    "repair needs opset 7": build(
        "g (float[8] x, float16[8] h) => (float[8] y) { y = Add(x, h) }", opset=6
    ),
    "Add 'y' is malformed": build(XY + "{ y = Add(x) }"),
    "cannot take tensor(float) as input 1": build(XY + "{ y = Reshape(x, x) }"),
    "Concat 'y' joins along axis 0, but 8x8 and 8x4": build(
        XY + "{ y = Concat<axis=0>(x, k) }", k=noise(8, 4)
    ),
}


@pytest.mark.parametrize(
    "command", ["amp-opt -o out", "amp-run --inputs random --output out"]
)
@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_model_is_named_and_loses_nothing(cause, command):
    if (content := BAD_FILES[cause]) is not None:
        Path("bad.onnx").write_bytes(
            content if isinstance(content, bytes) else content.SerializeToString()
        )
    Path("out").write_text("earlier")
    said = tool(*command.split(), "bad.onnx", status=1).stderr
    assert said.startswith("bad.onnx: error: ")
    assert cause in said
    assert Path("out").read_text() == "earlier"


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({}, "holds 0 bytes"),
        ({"location": "../secret"}, "not inside the model's folder"),
        ({"location": "gone.bin"}, "gone.bin"),
        ({"location": "in.npz", "offset": "99999999"}, "beyond the end"),
    ],
)
def test_bad_weights(entries, cause):
    model = build(XY + "{ y = MatMul(x, W0) }")
    weight = model.graph.initializer[0]
    weight.ClearField("raw_data")
    for key, value in entries.items():
        weight.data_location = weight.EXTERNAL
        weight.external_data.add(key=key, value=value)
    Path("m.onnx").write_bytes(model.SerializeToString())
    said = tool("amp-opt", "m.onnx", "-o", "out.onnx", status=1).stderr
    assert "'W0'" in said
    assert cause in said


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"picture": IMAGE}, "'image' is missing"),
        ({"image": IMAGE[0]}, "cannot have the shape 3x32x32"),
        ({"image": IMAGE.astype(np.int32)}, "'image' must be f32, but is i32"),
        ({"image": np.array([{}])}, "pickle"),
    ],
)
def test_bad_arrays(arrays, cause):
    np.savez("in.npz", **arrays)
    assert cause in tool("amp-run", "model.onnx", "--inputs", "in.npz", status=1).stderr


def test_every_op_that_cannot_run_is_named():
    text = XY + "{ a = my.First(x)  b = my.Second(x)  y = Add(a, b) }"
    onnx.save(build(text, imports=', "my" : 1'), "m.onnx")
    said = tool("amp-run", "m.onnx", "--inputs", "random", status=1).stderr
    assert "my::First 'a'" in said
    assert "my::Second 'b'" in said


@pytest.mark.parametrize("flag", ["-o", "--report"])
@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_never_overwritten(flag, link):
    link(Path("link.onnx"), "model.onnx")
    assert (
        "overwrite" in tool("amp-opt", "model.onnx", flag, "link.onnx", status=1).stderr
    )
    assert Path("model.onnx").read_bytes() == EXAMPLE.read_bytes()


def test_a_failed_write_leaves_the_old_output():
    Path("out.onnx").write_text("earlier")
    before = sorted(Path().iterdir())

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    said = tool(
        "amp-opt", "model.onnx", "-o", "out.onnx", status=1, preexec_fn=limit
    ).stderr
    assert "out.onnx: error: cannot write it" in said
    assert Path("out.onnx").read_text() == "earlier"
    assert sorted(Path().iterdir()) == before


def test_a_name_cannot_drive_the_terminal():
    model = build(XY + "{ y = Relu(z) }")
    model.graph.node[0].name = "é\x1b[2J\n"
    onnx.save(model, "m.onnx")
    assert "'é\\x1b[2J\\x0a'" in tool("amp-opt", "m.onnx", status=1).stderr


def test_an_index_beyond_its_table_is_an_error():
    onnx.save(
        build("g (int64[2] ids) => (float[2,8] y) { y = Gather(W0, ids) }"), "m.onnx"
    )
    np.savez("in.npz", ids=np.int64([7, 8]))
    said = tool("amp-run", "m.onnx", "--inputs", "in.npz", status=1).stderr
    assert "'ids' holds the index 8, but Gather 'y' has only 8 entries" in said


def test_a_report_that_cannot_be_written_stops_the_output():
    Path("reports").mkdir()
    tool("amp-opt", "model.onnx", "-o", "out.onnx", "--report", "reports", status=1)
    assert not Path("out.onnx").exists()


def test_the_summary_says_why_contractions_stay_wide():
    text = """g (float[1,1,4,4] x) => (float[1,1,4,4] y)
    { a = Conv(x, F)  b = Conv(a, F)  y = Hardmax(b) }"""
    onnx.save(build(text, opset=11, F=noise(1, 1, 1, 1)), "m.onnx")
    said = tool("amp-opt", "m.onnx", "-o", "out.onnx", "--dtype", "bf16").stderr
    assert "Conv 'a' and 1 more stay f32: it has no bf16 form in this opset" in said
