"""`torch.compile(backend="amp_opt")`: finding it, its options, and what it says."""

import inspect
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import amp_opt
import pytest
import torch
from amp_opt.torch import _archive, _summary, reports
from judging import (
    BF16,
    F32,
    Net,
    compile_bare,
    contraction_types,
    matmul_types,
    ops,
    run,
)
from torch import nn
from torch._dynamo.exc import BackendCompilerFailed
from torch.nn import functional as F

from bench.training.measure import relative_error

ROOT = Path(__file__).parents[3]
X = torch.randn(8, 16, generator=torch.Generator().manual_seed(0))
PROGRAM = """
import torch
model = torch.nn.Linear(16, 16)
torch.compile(model, backend="amp_opt", options={"backend": "eager"})(torch.ones(8, 16))
"""


def run_python(program, *path):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.fixture
def bare_package(tmp_path):
    """A folder with the package, and without its metadata."""
    (tmp_path / "amp_opt").symlink_to(ROOT / "python/amp_opt")
    return tmp_path


def test_the_entry_point_needs_no_import(bare_package):
    script, folder = "tools/dev/write_metadata.py", bare_package / "amp_opt.egg-info"
    command = [sys.executable, script, "pyproject.toml", folder]
    subprocess.run(command, cwd=ROOT, check=True)
    assert "amp_opt: Linear.forward: " in run_python(PROGRAM, bare_package)


def test_without_metadata_the_attribute_imports_and_registers_it(bare_package):
    lazily = "import sys, amp_opt; assert 'torch' not in sys.modules; amp_opt.torch"
    assert "amp_opt: Linear.forward: " in run_python(lazily + PROGRAM, bare_package)


def test_options_reach_the_compiler():
    model = compile_bare(Net(), dtype="bf16", deny=["b/*"])
    assert matmul_types(model, X) == [BF16, F32, BF16, BF16, BF16, F32, F32, BF16]
    assert contraction_types("b/") == {"f32"}


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"denny": "mm"}, "'denny' is neither a keyword"),
        ({"min_low_share": 2}, "min-low-share"),
        ({"policy": "missing.json"}, "missing.json"),
        ({"policy": {"deny": 3}}, "deny"),
        ({"deny": "b/*", "min_low_share": 0.9}, "MissedError"),
    ],
)
def test_wrong_options_and_a_missed_share_raise(options, text):
    with pytest.raises(BackendCompilerFailed, match=text):
        compile_bare(Net(), **options)(X)


def test_the_summary_is_one_line(said):
    model = compile_bare(Net())
    run(model, X), run(model, X)
    summary = reports()["Net.forward"].summary
    assert said() == [
        f"amp_opt: Net.forward: {summary.low_ops} of {summary.ops} ops in f16, 100.0% "
        f"of matmul and convolution FLOPs, {summary.casts} casts; train with "
        "torch.amp.GradScaler, or small gradients vanish; expect no speed-up: it runs "
        "f16 on the CPU, not on a GPU"
    ]


def test_bf16_needs_no_scaler(said):
    compile_bare(Net(), dtype="bf16")(X)
    assert said("ops in bf16") and not said("GradScaler")


@pytest.mark.parametrize(("dtype", "gains"), [("f16", True), ("bf16", False)])
def test_an_old_gpu_is_named(monkeypatch, dtype, gains):
    gpu = SimpleNamespace(name="Tesla T4", major=7, minor=5)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: gpu)
    remark = _summary.device_remark(dtype, [torch.device("cpu"), torch.device("cuda")])
    assert remark is None if gains else "Tesla T4 has compute capability 7.5" in remark


def test_it_says_when_nothing_went_low(said):
    compile_bare(Net(), deny="*")(X)
    assert said("Net.forward: nothing went low: ")


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleDict({"up": nn.Sequential(nn.Linear(16, 16))})

    def forward(self, x):
        return self.stages["up"](x)


def test_reports_have_the_users_names_and_lines():
    amp_opt.torch.mixed_precision(Nested(), backend="eager", explain="*/addmm")(X)
    assert {op.name for op in ops() if op.flops} == {
        "stages.up.0/addmm",
        "stages.up.0/mm",
    }
    line = inspect.getsourcelines(Nested.forward)[1] + 1
    text = reports()["Nested.forward"].text
    assert f'test_backend.py:{line}: return self.stages["up"](x)' in text
    assert "graph.pt2" not in text


def two_graphs(self, x):
    x = self.a(x)
    torch._dynamo.graph_break()
    return self.b(x)


def test_each_graph_gets_a_file_of_its_own(tmp_path):
    compile_bare(Net(two_graphs), report=tmp_path / "step.json")(X)
    files = [
        json.loads((tmp_path / f).read_text()) for f in ("step.json", "step.2.json")
    ]
    assert [each["ops"] for each in files] == [
        r.json["ops"] for r in reports().values()
    ]
    assert files[0]["ops"] != files[1]["ops"]


def test_a_share_is_not_asked_of_a_graph_without_flops():
    def body(self, x):
        x = x.tanh()
        torch._dynamo.graph_break()
        return self.a(x)

    compile_bare(Net(body), min_low_share=0.9)(X)
    assert len(reports()) == 2


def test_a_name_need_only_be_in_one_of_the_graphs(said):
    compile_bare(Net(two_graphs), explain="b/addmm")(X)
    assert len(reports()) == 2 and not said("unconverted")


def test_a_name_that_matches_nothing_is_warned_of_once(said):
    compile_bare(Net(two_graphs), deny="absent")(X)
    assert len(said("'absent' matches no node")) == 1


def attention(self, x):
    x = self.a(x)[None, None]
    return F.scaled_dot_product_attention(x, x, x) @ self.b.weight


def assert_runs_as_written(backend):
    plain = Net(attention)
    found = run(compile_bare(plain, backend=backend), X)
    assert relative_error(found[1][:2], run(plain, X)[1][:2]) < 1e-5 and not reports()


def test_a_graph_that_the_compiler_refuses_runs_as_written(monkeypatch, said):
    write = _archive.write_model

    def spoil(path, model):
        if nodes := model["graph_module"]["graph"]["nodes"]:
            nodes[0]["inputs"][0]["arg"] = {"as_tensor": {"name": "absent"}}
        write(path, model)

    monkeypatch.setattr(_archive, "write_model", spoil)
    assert_runs_as_written("eager")
    (warning,) = said("Net.forward: runs unconverted: ")
    assert "absent" in warning


def test_edits_that_do_not_apply_are_dropped(monkeypatch, said, backend):
    read = _archive.read_graph

    def spoil(path):
        graph = read(path)
        casts = [n for n in graph["nodes"] if n["target"] == "torch.ops.aten.to.dtype"]
        for cast in casts:
            cast["inputs"][1]["arg"]["as_scalar_type"] = 13
        return graph

    monkeypatch.setattr(_archive, "read_graph", spoil)
    assert_runs_as_written(backend)
    assert said("runs unconverted: its edits do not apply")


def test_a_missing_tool_is_an_error(monkeypatch):
    def missing():
        raise amp_opt.Error("cannot find amp-opt")

    monkeypatch.setattr(amp_opt._convert, "find_amp_opt", missing)
    with pytest.raises(BackendCompilerFailed, match="cannot find amp-opt"):
        compile_bare(Net())(X)
