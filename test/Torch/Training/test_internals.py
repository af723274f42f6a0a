"""Pins the private parts of PyTorch whose change would otherwise go unnoticed."""

import importlib
import sys

import amp_opt
import pytest
import torch
from amp_opt._versions import PYTORCH, release
from amp_opt.torch import _archive, _internals
from judging import Net, compile_bare
from torch._export.serde import schema
from torch._export.serde.serialize import _TORCH_TO_SERIALIZE_DTYPE

X = torch.randn(8, 16, generator=torch.Generator().manual_seed(0))


def test_the_archive_has_pytorchs_codes():
    theirs = {code: dtype for dtype, code in _TORCH_TO_SERIALIZE_DTYPE.items()}
    # An older PyTorch has fewer.
    assert theirs.items() <= _archive.DTYPES.items()
    assert theirs == _archive.DTYPES or release(torch.__version__) < release(
        PYTORCH.newest
    )
    assert schema.SCHEMA_VERSION[0] == 8


def test_a_part_that_has_moved_is_named_on_import(monkeypatch):
    monkeypatch.delattr(torch._C, "_get_function_stack_at")
    for name in [name for name in sys.modules if name.startswith("amp_opt.torch")]:
        monkeypatch.delitem(sys.modules, name)
    line = r"^PyTorch 2\S+ lacks .*_get_function_stack_at.*supports PyTorch 2.* to 2.*$"
    with pytest.raises(amp_opt.VersionError, match=line):
        importlib.import_module("amp_opt.torch")


def test_an_open_autocast_block_is_seen_even_when_disabled():
    assert not _internals.is_inside_autocast()
    with torch.autocast("cpu", enabled=False):
        assert _internals.is_inside_autocast()
        assert not _internals.is_any_autocast_enabled()


def test_what_the_compiler_is_told(monkeypatch):
    sent, write = [], _archive.write_model
    monkeypatch.setattr(
        _archive,
        "write_model",
        lambda path, model: (sent.append(model), write(path, model)),
    )

    def body(self, x):
        y = self.a(x + self.mask.exp())
        return y.float().sin() + y

    model = Net(body)
    model.register_buffer("mask", torch.tensor([-torch.inf, -2, 3, torch.nan] * 4))
    compile_bare(model)(X)
    inputs = {e.get("name"): e for e in sent[0]["amp_inputs"].values()}
    assert {name: entry["role"] for name, entry in inputs.items()} == {
        "inputs.0": "input",
        "mask": "buffer",
        "a.weight": "parameter",
        "a.bias": "parameter",
        None: "gradient",
    }
    assert inputs["inputs.0"]["example"] == [X.min(), X.max()]
    assert inputs["mask"]["example"] == [-2, 3, "-Infinity"]
    nodes = {
        n["name"]: n["metadata"] for n in sent[0]["graph_module"]["graph"]["nodes"]
    }
    assert [name for name in nodes if "torch_fn" in nodes[name]] == ["alias"]
    assert "amp_backward" not in nodes["addmm"]
    assert [nodes[n]["amp_backward"] for n in ("cos", "mm", "add_2")] == [
        "sin",
        "addmm",
        "",
    ]
    assert nodes["mm"]["nn_module_stack"].split(",")[1] == "a"
    assert "y = self.a(" in nodes["mm"]["stack_trace"]
