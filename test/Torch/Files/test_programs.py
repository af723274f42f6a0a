"""Weights, inner graphs, regions in f32 and repairs."""

import json

import pytest
import torch
import torch.nn.functional as F
from archives import (
    PROGRAM,
    Net,
    assert_close,
    assert_converts,
    convert,
    export,
    get_types,
    noise,
    read_entries,
    run_ours,
    run_torch,
    to_arrays,
    write_entries,
)
from harness import relative_l2, tool

X = noise(4, 8)


def chain(net, x):
    return net.b(net.a(x).relu())


def get_weights(path="out.pt2"):
    return torch.export.load(path).state_dict


def test_weights_are_narrowed_and_the_rest_is_kept():
    program = torch.export.export(Net(chain), (X,))
    torch.export.save(program, "in.pt2", extra_files={"notes.txt": "kept"})
    report = assert_converts(Net(chain), X)
    assert report["summary"]["casts"] == 2
    types = {name: weight.dtype for name, weight in get_weights().items()}
    assert list(types) == list(Net(chain).state_dict())
    assert (types["a.weight"], types["c.weight"]) == (torch.float16, torch.float32)
    before, after = read_entries("in.pt2"), read_entries("out.pt2")
    assert set(before) == set(after)
    for name in "extra/notes.txt", "data/sample_inputs/model.pt":
        assert after[name] == before[name]


def test_the_result_backpropagates():
    model = export(chain, X)
    convert()
    gradients = []
    for module in model, torch.export.load("out.pt2").module():
        x = X.clone().requires_grad_()
        module(x).square().sum().backward()
        gradients.append(to_arrays([x.grad, module.a.weight.grad.float()]))
    assert_close(*gradients, 3e-3)


def test_a_model_that_needs_nothing_comes_out_as_it_went_in():
    export(lambda net, x: (x * (x > 0)).exp().float() + 1, X)
    convert("--repair-only")
    before, after = (
        json.loads(read_entries(p)[PROGRAM]) for p in ("in.pt2", "out.pt2")
    )
    assert after == before


def test_tied_weights_stay_tied():
    net = Net(chain)
    net.b.weight = net.a.weight
    assert_converts(export(net, X), X)
    weights = get_weights()
    assert weights["a.weight"].dtype == torch.float16
    assert weights["a.weight"].data_ptr() == weights["b.weight"].data_ptr()


def test_views_of_one_storage_take_their_own_types():
    net = Net(lambda net, x: (F.linear(x, net.low), (x @ net.low_too), net.wide.exp()))
    storage = noise(20, 8) / 3
    net.register_buffer("low", storage[2:10])
    net.register_buffer("low_too", storage[10:18].t())
    net.register_buffer("wide", storage[::2, 1])
    assert_converts(export(net, X), X)
    weights = get_weights()
    assert weights["low"].dtype == weights["low_too"].dtype == torch.float16
    assert torch.equal(weights["wide"], net.wide)


def test_a_weight_that_is_needed_in_both_types_is_stored_once():
    model = export(lambda net, x: (net.a(x), net.a.weight.exp()), X)
    assert_converts(model, X)
    assert torch.equal(get_weights()["a.weight"], model.a.weight)


def test_dynamic_sizes_stay_dynamic():
    def program(net, x):
        y = net.a(x).reshape(x.shape[0] * x.shape[1] // 2, 2, 8)
        return net.b(y[:, 0] / x.shape[1]) + torch.arange(y.shape[0])[:, None]

    model = export(program, noise(4, 6, 8), dynamic=[[0, 1]])
    assert_converts(model, noise(2, 10, 8))
    said = tool("amp-opt", "in.pt2", "--check-only").stderr
    assert "0 not seen into" in said


def test_low_io_retypes_the_interface():
    model = export(chain, X)
    assert convert("--low-io=*")["summary"]["casts"] == 0
    (got,) = run_torch("out.pt2", X.half())
    assert got.dtype == "float16"
    assert relative_l2(got, model(X).detach()) < 3e-3


def test_choices_are_saved_and_survive_a_renamed_result():
    export(chain, X)
    pins = {"version": 1, "pins": [{"node": "b/linear_1", "type": "f16"}]}
    with open("policy.json", "w") as file:
        json.dump(pins, file)
    tool(
        "amp-opt",
        "in.pt2",
        "-o",
        "first.pt2",
        "--policy=policy.json",
        "--deny=aten.linear",
    )
    types = get_types(convert(source="first.pt2"))
    assert types["a/linear"] == "f32"
    assert "b/linear_1" in types


def test_calibration_finds_an_overflow():
    net = Net(lambda net, x: net.b(net.a(x) / 1000))
    x = X * 1e5
    model = export(net, x)
    convert()
    assert not torch.tensor(run_torch("out.pt2", x)[0]).isfinite().all()
    run_ours("in.pt2", x)
    tool(
        "amp-opt",
        "in.pt2",
        "-o",
        "out.pt2",
        "--calibrate=in.in.npz",
        "--verify=in.in.npz",
    )
    assert_close(run_torch("out.pt2", x), to_arrays(model(x)), 5e-3)


def test_a_body_under_no_grad_is_converted_with_its_weights():
    def program(net, x):
        y = net.a(x)
        with torch.no_grad():
            z = net.b(y).relu()
        return net.c(z + y), z

    report = assert_converts(export(program, X), X)
    assert report["summary"]["low_flops_share"] == 1
    assert get_weights()["b.weight"].dtype == torch.float16


@pytest.mark.parametrize("sign", [1, -1])
def test_both_branches_of_a_conditional_are_converted(sign):
    def program(net, x):
        y = torch.cond(x.sum() > 0, lambda y: net.b(y), lambda y: y.exp(), (net.a(x),))
        return net.c(y)

    report = assert_converts(export(program, X), sign * X)
    assert report["summary"]["low_flops_share"] == 1


def test_a_region_where_autocast_is_on_is_left_to_pytorch():
    def program(net, x):
        with torch.autocast("cpu", torch.bfloat16):
            y = net.b(net.a(x))
        return net.c(y.float() * 2 + net.d(x))

    assert_converts(export(program, X), X, runs=False)
    assert get_weights()["a.weight"].dtype == torch.float32


def with_autocast_off(net, x):
    y = net.a(x)
    with torch.autocast("cpu", enabled=False):
        y = net.b(y).relu()
    return net.c(y)


def with_one_operand_widened(net, x):
    return net.c(net.b(net.a(x).float()).relu())


def with_both_factors_widened(net, x):
    y = net.a(x)
    z = (y.float() * 2) @ net.b.weight.float().tanh()
    return net.c(z.type_as(y))


class WithTheTypeNamed(Net):
    def forward(self, x):
        y = self.a(x).to(torch.float32)
        return self.c(self.b(y).to(x.dtype))


@pytest.mark.parametrize(
    "program",
    [
        with_autocast_off,
        with_one_operand_widened,
        with_both_factors_widened,
        WithTheTypeNamed(None),
    ],
)
def test_a_region_in_f32_stays_there_and_ends(program):
    report = assert_converts(export(program, X), X)
    first, middle, last = (op for op in report["ops"] if op["flops"])
    assert [op["type"] for op in (first, middle, last)] == ["f16", "f32", "f16"]
    assert middle["ground"] == "region"
    assert get_types(convert("--allow", middle["name"]))[middle["name"]] == "f16"


def test_a_norm_that_never_casts_back_leaves_the_next_layer_low():
    def program(net, x):
        y = net.a(x).float()
        return net.b(y * y.square().mean(-1, keepdim=True).rsqrt())

    assert assert_converts(export(program, X), X)["summary"]["low_flops_share"] == 1


def test_a_buffer_of_the_wrong_type_is_repaired():
    net = Net(lambda net, x: F.linear(net.a(x).softmax(-1), net.project))
    net.register_buffer("project", torch.arange(8.0).half()[None])
    export(net, X)
    with pytest.raises(RuntimeError, match="Half"):
        run_torch("in.pt2", X)
    said = tool("amp-opt", "in.pt2", "--check-only", status=1).stderr
    assert "aten.linear 'linear_1' needs one type" in said
    assert "archives.py:" in said
    net.project = net.project.float()
    for flags in [], ["--repair-only"]:
        convert(*flags)
        assert relative_l2(run_torch("out.pt2", X)[0], net(X).detach()) < 3e-3


def test_promotion_is_no_type_error():
    export(lambda net, x: torch.cat([x.half() * x, x.half()]) + x.bfloat16()[0], X)
    tool("amp-opt", "in.pt2", "--check-only")


def test_a_half_model_gets_its_hazards_widened():
    def program(net, x):
        y = net.a(x * 200)
        return net.b(y * (y.square().mean(-1, keepdim=True) + 1e-12).rsqrt())

    x = 3 * X
    want = Net(program)(x).detach()
    model = export(Net(program).half(), x.half())
    assert relative_l2(model(x.half()).detach(), want) > 0.1
    convert()
    assert relative_l2(run_torch("out.pt2", x.half())[0], want) < 5e-3


def test_attention_goes_low_beside_a_huge_mask():
    def program(net, x, keep):
        y = net.a(x)
        mask = (1.0 - keep) * torch.finfo(torch.float32).min
        return net.b(F.scaled_dot_product_attention(y, y, y, mask))

    inputs = (
        noise(2, 2, 4, 8),
        torch.tensor([[1, 1, 0, 0], [0, 0, 0, 0]])[:, None, None],
    )
    report = assert_converts(export(program, *inputs), *inputs)
    assert report["summary"]["low_flops_share"] == 1

    # A GPU's kernels would need the mask low too.
    entries = read_entries("in.pt2")
    entries[PROGRAM] = entries[PROGRAM].replace(b'"type": "cpu"', b'"type": "cuda"')
    write_entries("cuda.pt2", entries)
    types = get_types(convert(source="cuda.pt2"))
    assert types["scaled_dot_product_attention"] == "f32"


def test_another_librarys_op_keeps_its_types_and_is_named():
    @torch.library.custom_op("amp_test::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        assert x.dtype == torch.float32
        return x * 2

    twice.register_fake(torch.empty_like)
    report = assert_converts(
        export(lambda net, x: net.b(twice(net.a(x))), X), X, runs=False
    )
    assert "amp_test.twice" in json.dumps(report["summary"]["notes"])
    said = tool("amp-run", "out.pt2", "--inputs=random", status=1).stderr
    assert "cannot run amp_test.twice" in said


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU, torch.nn.RNN])
def test_a_recurrent_layer_goes_low(kind):
    net = Net(lambda net, x: net.layer(x))
    net.layer = kind(8, 6, num_layers=2, bidirectional=True, batch_first=True)
    x = noise(3, 5, 8)
    report = assert_converts(export(net.eval(), x), x)
    matrices = sum(each.numel() for each in net.layer.parameters() if each.dim() == 2)
    assert sum(op["flops"] for op in report["ops"]) == 2 * 3 * 5 * matrices
    assert report["summary"]["low_flops_share"] == 1


def test_a_plan_is_compiled_for_a_gpu():
    export(
        lambda net, x: F.scaled_dot_product_attention(*[net.a(x)] * 3),
        noise(2, 2, 4, 8),
    )
    tool("amp-opt", "in.pt2", "-o", "out.plan", "--target=sm_90")
    with open("out.plan/plan.json") as plan:
        assert "matmul" in {step["kind"] for step in json.load(plan)["steps"]}
