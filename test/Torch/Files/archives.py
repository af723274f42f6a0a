"""Exports small programs, and runs them in PyTorch and in amp-run."""

import inspect
import json
import zipfile
from pathlib import Path

import numpy as np
import torch
from harness import relative_l2, tool
from torch.utils._pytree import tree_leaves

PROGRAM = "models/model.json"


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


class Net(torch.nn.Module):
    """Calls `function(self, *inputs)`. Each of `a` to `d` is a Linear(8, 8)."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        torch.manual_seed(0)
        self.a, self.b, self.c, self.d = (torch.nn.Linear(8, 8) for _ in range(4))

    def forward(self, *inputs):
        return self.function(self, *inputs)


def export(model, *inputs, path="in.pt2", core=False, dynamic=None):
    """Save a module, or a function as a Net. `dynamic` has each input's free axes."""
    if inspect.isfunction(model):
        model = Net(model)
    shapes = torch.export.ShapesCollection()
    for tensor, axes in zip(inputs, dynamic or [], strict=False):
        shapes[tensor] = dict.fromkeys(axes, torch.export.Dim.AUTO)
    program = torch.export.export(
        model, inputs, dynamic_shapes=shapes if dynamic else None
    )
    torch.export.save(program.run_decompositions() if core else program, path)
    return model


def read_entries(path):
    with zipfile.ZipFile(path) as archive:
        return {
            name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()
        }


def write_entries(path, entries):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in entries.items():
            archive.writestr(f"model/{name}", data)


def read_module(path):
    return json.loads(read_entries(path)[PROGRAM])["graph_module"]


def list_outputs(path):
    return [each["as_tensor"]["name"] for each in read_module(path)["graph"]["outputs"]]


def to_arrays(results):
    return [
        (leaf.float() if leaf.dtype == torch.bfloat16 else leaf).detach().numpy()
        for leaf in tree_leaves(results)
    ]


def run_torch(path, *inputs):
    module = torch.export.load(path).module()
    return to_arrays(module(*(each.clone() for each in inputs)))


def run_ours(path, *inputs, flags=()):
    specs = read_module(path)["signature"]["input_specs"]
    names = [
        s["user_input"]["arg"]["as_tensor"]["name"] for s in specs if "user_input" in s
    ]
    feeds, results = Path(path).with_suffix(".in.npz"), Path(path).with_suffix(".npz")
    np.savez(feeds, **dict(zip(names, to_arrays(inputs), strict=True)))
    tool(
        "amp-run",
        path,
        "--inputs",
        feeds,
        "--output",
        results,
        "--device=cpu",
        "--threads=1",
        *flags,
    )
    with np.load(results) as arrays:
        return [arrays[name] for name in arrays.files]


def convert(*flags, source="in.pt2", result="out.pt2"):
    """Convert, check all that must hold of every result, and return the report."""
    report = Path(result).with_suffix(".json")
    tool("amp-opt", source, "-o", result, "--report", report, *flags)
    assert list_outputs(result) == list_outputs(source)
    tool("amp-opt", result, "--check-only")
    again = Path(result).with_suffix(".again.pt2")
    tool("amp-opt", result, "-o", again, *flags)
    assert read_entries(again) == read_entries(result), "a second run changed it"
    return json.loads(report.read_text())


def get_types(report):
    return {op["name"]: op["type"] for op in report["ops"]}


def assert_close(got, want, tolerance):
    assert len(got) == len(want)
    for index, (ours, theirs) in enumerate(zip(got, want, strict=True)):
        assert ours.dtype == theirs.dtype, index
        assert relative_l2(ours, theirs) <= tolerance, index


def assert_converts(model, *inputs, flags=(), tolerance=5e-3, runs=True):
    """Hold in.pt2 and its conversion to the module, in both runtimes."""
    want = to_arrays(model(*(each.clone() for each in inputs)))
    report = convert(*flags)
    assert_close(run_torch("out.pt2", *inputs), want, tolerance)
    if runs:
        assert_close(run_ours("in.pt2", *inputs, flags=["--exact"]), want, 1e-5)
        assert_close(run_ours("out.pt2", *inputs), want, tolerance)
    return report
