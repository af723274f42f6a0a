"""ResNet-50 and BERT-base as archives, on inputs of other sizes than at export."""

import pytest
import torch
from archives import convert, export, run_ours, run_torch, to_arrays
from harness import relative_l2

from bench.models.catalog import MODELS
from bench.models.export import Positional
from bench.models.inputs import CALIBRATION, JUDGING
from bench.models.networks import LOADERS


@pytest.mark.parametrize("name", ["resnet50", "bert"])
@torch.no_grad()
def test_it_goes_low_and_agrees_with_f32(name, tmp_path):
    network = LOADERS[name](MODELS[name].source)
    example, inputs = (
        [network.prepare(material)[0][key] for key in network.axes]
        for material in (CALIBRATION, JUDGING)
    )
    model = export(Positional(network).eval(), *example, dynamic=network.axes.values())
    want = to_arrays(model(*inputs))

    share = convert()["summary"]["low_flops_share"]
    assert share >= 0.99
    before, after = (
        tmp_path.joinpath(f"{n}.pt2").stat().st_size for n in ("in", "out")
    )
    # BERT's embeddings, a fifth of it, feed no matmul directly and stay f32.
    assert after < 0.65 * before
    for runtime, path, tolerance in [
        (run_ours, "in.pt2", 1e-4),
        (run_ours, "out.pt2", 1e-2),
        (run_torch, "out.pt2", 1e-2),
    ]:
        error = max(map(relative_l2, runtime(path, *inputs), want))
        print(f"{name}, {share:.1%} low: {runtime.__name__} on {path}: {error:.1e}")
        assert error <= tolerance
