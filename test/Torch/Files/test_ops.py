"""Each ATen op that is lowered, against PyTorch's own result."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from archives import Net, convert, export, noise, run_ours, run_torch, to_arrays
from harness import relative_l2, tool
from op_cases import FAMILIES
from torch.nn.functional import interpolate

SOURCES = Path(__file__).parents[3] / "lib/Formats/Torch"
FORMS = {"exported": {}, "core": {"core": True}, "dynamic": {"dynamic": [[0]]}}
CASES = [(family, name) for family, cases in FAMILIES.items() for name in cases]
TOLERANCES = {"f32": 1e-5, "f16": 1e-2, "bf16": 8e-2}


@pytest.fixture(scope="module")
def run_family(tmp_path_factory):
    """One program holds a whole family, since exporting is slow."""

    @functools.cache
    def run(family, form):
        cases = FAMILIES[family]

        def forward(net, x, y):
            x, y = net.a(x), net.b(y)
            return [case(x, y).clone() for case in cases.values()]

        source = tmp_path_factory.mktemp(family) / "in.pt2"
        model = export(
            Net(forward),
            noise(2, 4, 6, 8),
            noise(6, 8, seed=1),
            path=source,
            **FORMS[form],
        )
        inputs = (
            noise(3 if form == "dynamic" else 2, 4, 6, 8, seed=2),
            noise(6, 8, seed=3),
        )
        results = {
            "want": to_arrays(model(*inputs)),
            ("amp-run", "f32"): run_ours(source, *inputs),
        }
        convert(source=source, result=source.with_name("default.pt2"))
        # Every op is made low, to show that PyTorch takes each as amp-opt types it.
        for dtype in ["f16", "bf16"] if form == "exported" else ["f16"]:
            low = source.with_name(f"{dtype}.pt2")
            tool("amp-opt", source, "-o", low, "--allow=*", f"--dtype={dtype}")
            results["PyTorch", dtype] = run_torch(low, *inputs)
            results["amp-run", dtype] = run_ours(low, *inputs, flags=["--interpret"])
        return {
            key: dict(zip(cases, each, strict=True)) for key, each in results.items()
        }

    return run


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("family", "name"), CASES)
def test_an_op_gives_what_pytorch_does(run_family, family, name, form):
    results = dict(run_family(family, form))
    want = results.pop("want")[name]
    for (runtime, dtype), outputs in results.items():
        assert outputs[name].dtype == want.dtype, (runtime, dtype)
        assert relative_l2(outputs[name], want) <= TOLERANCES[dtype], (runtime, dtype)


@pytest.mark.parametrize(
    "case",
    [
        lambda x: torch.div(x, 0.1, rounding_mode="trunc"),
        lambda x: x // 0.0,
        lambda x: torch.cat([torch.linspace(0, n, 42)[-1:] for n in range(9)]),
        lambda x: interpolate(x[None, None], scale_factor=0.7),
        lambda x: interpolate(x[None, None, :2], 41, mode="nearest-exact"),
    ],
)
def test_f32_rounds_as_in_pytorch(case):
    x = torch.arange(90.0)
    export(lambda net, x: case(x), x)
    np.testing.assert_array_equal(run_ours("in.pt2", x)[0], case(x))


def test_the_table_names_only_ops_and_arguments_that_pytorch_has():
    lines = [
        line.split("#")[0] for line in (SOURCES / "ops.txt").read_text().splitlines()
    ]
    rows = [line.split("|") for line in lines if line and not line.startswith("[")]
    assert len(rows) > 30
    for names, *exceptions in rows:
        arguments = {"always", "cpu", "gpu"}
        for name in names.split():
            library, _, name = name.rpartition(".")
            packet = getattr(getattr(torch.ops, library or "aten"), name)
            for overload in packet.overloads():
                schema = getattr(packet, overload)._schema
                arguments |= {argument.name for argument in schema.arguments}
        assert set(re.findall(r"[a-z_]+", " ".join(exceptions))) <= arguments, names
