"""A cast is a copy, so none may come between a write and those who should see it."""

import pytest
import torch
from archives import (
    Net,
    assert_close,
    assert_converts,
    convert,
    export,
    get_types,
    noise,
    to_arrays,
)
from harness import tool


def residual(net, x):
    y = net.a(x).relu_()
    z = net.b(y)
    z += y
    return net.c(z.relu_())


def write_through_a_view(net, x):
    y = net.a(x)
    before = net.b(y)
    y[:, :4] *= 3
    return before + net.b(y)


def read_an_older_view(net, x):
    y = net.a(x)
    flipped = y.t()
    before = flipped @ x
    y.add_(2)
    return before, flipped @ x


def write_twice(net, x):
    y = torch.zeros(8, 8)
    y[:4] = net.a(x)[:4]
    first = net.b(y)
    y[:, ::2] = net.c(x)[:, :4]
    return first, net.b(y), y, y.t().reshape(-1)


def write_a_part_of_a_split(net, x):
    y = net.a(x).detach()
    left, right = y.chunk(2, 1)
    left.copy_(right * 2)
    return net.b(y)


def write_a_converted_copy(net, x):
    y = net.a(x)
    copy = y.half()
    copy.mul_(4)
    return net.b(y), net.c(copy.float())


def write_after_converting(net, x):
    y = net.a(x)
    copy = y.half()
    y.mul_(4)
    return net.b(y), net.c(copy.float())


def write_one_of_two_copies(net, x):
    y = net.a(x)
    one, other = y.half(), y.half()
    one.add_(3)
    return net.b(one.float()), net.c(other.float())


def write_through_a_conversion_that_does_nothing(net, x):
    y = net.a(x)
    y.to(x.dtype).add_(3)
    return net.b(y)


def write_under_no_grad(net, x):
    y = net.a(x)
    with torch.no_grad():
        before = net.b(y)
        y[0] = 5
        after = net.b(y)
    return before, after, net.c(y)


def write_a_literal(net, x):
    y = torch.tensor([[1.0] * 8] * 8)
    y[0] = net.a(x)[0]
    return net.b(y)


def write_a_transposed_tensor_through_dropout(net, x):
    y = net.a(x).t()
    torch.nn.functional.dropout(y, training=False).to(x.dtype).add_(3)
    return net.b(y)


PROGRAMS = [
    residual,
    write_through_a_view,
    read_an_older_view,
    write_twice,
    write_a_part_of_a_split,
    write_a_converted_copy,
    write_after_converting,
    write_one_of_two_copies,
    write_through_a_conversion_that_does_nothing,
    write_under_no_grad,
    write_a_literal,
    write_a_transposed_tensor_through_dropout,
]


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("core", [False, True])
def test_writes_show_where_they_did(program, core):
    x = noise(8, 8)
    report = assert_converts(
        export(program, x, core=core), x, flags=["--allow=aten.linear"]
    )
    assert report["summary"]["low_ops"] > 0


@torch.library.custom_op("amp_test::bump", mutates_args=["x"])
def bump(x: torch.Tensor) -> torch.Tensor:
    return x.add_(3).sum()


bump.register_fake(lambda x: x.new_empty(()))


def write_in_another_librarys_op(net, x):
    y = net.a(x).detach()
    return net.b(y), bump(y), net.c(y)


def write_under_autocast(net, x):
    y = net.a(x)
    with torch.autocast("cpu"):
        y[0] = 5
        z = y * 2
    return net.b(y), z


def write_a_view_from_under_autocast(net, x):
    y = net.a(x)
    with torch.autocast("cpu"):
        row = y[0]
    row.add_(5)
    return net.b(y)


@pytest.mark.parametrize(
    "program",
    [
        write_in_another_librarys_op,
        write_under_autocast,
        write_a_view_from_under_autocast,
    ],
)
def test_writes_show_past_ops_that_are_not_seen_into(program):
    x = noise(8, 8)
    report = assert_converts(export(program, x), x, runs=False)
    assert report["summary"]["low_flops_share"] == 1


def test_another_librarys_op_is_not_skipped_for_its_unread_result():
    export(lambda net, x: write_in_another_librarys_op(net, x)[2], noise(8, 8))
    tool("amp-run", "in.pt2", "--inputs=random", status=1)


def test_a_write_shows_in_a_buffer_that_overlaps():
    def program(net, x):
        net.whole.add_(1)
        return net.a(x) @ net.part

    net, x = Net(program), noise(8, 8)
    net.register_buffer("whole", noise(16, 8))
    net.register_buffer("part", net.whole[:8])
    assert_converts(export(net, x), x, runs=False)


def remember(net, x):
    y = net.a(net.last)
    net.last.copy_(x)
    x.mul_(2)
    return y


def export_remember(core=False):
    net = Net(remember).requires_grad_(False)
    net.register_buffer("last", noise(8, 8))
    export(net, noise(8, 8), core=core)


@pytest.mark.parametrize("core", [False, True])
def test_a_buffer_that_is_updated_is_not_narrowed(core):
    export_remember(core)
    convert()
    assert torch.export.load("out.pt2").state_dict["last"].dtype == torch.float32


@pytest.mark.parametrize("name", ["last", "inputs_0"])
def test_what_is_written_is_not_retyped_by_low_io(name):
    export_remember()
    said = tool("amp-opt", "in.pt2", "-o", "o.pt2", "--low-io", name, status=1).stderr
    assert "leave it out of --low-io" in said


def test_a_glob_for_low_io_skips_written_buffers():
    export_remember()
    said = tool("amp-opt", "in.pt2", "-o", "out.pt2", "--low-io", "la*").stderr
    assert "matches no input or output" in said
    assert torch.export.load("out.pt2").state_dict["last"].dtype == torch.float32


def test_a_write_that_no_other_name_sees_goes_low():
    export(residual, noise(8, 8))
    types = get_types(convert())
    assert types["add_"] == types["relu_"] == "f16"


def test_a_write_that_another_name_sees_says_why_it_stays():
    export(write_through_a_view, noise(8, 8))
    report = convert()
    (write,) = [op for op in report["ops"] if op["op"] == "aten.mul_"]
    assert write["type"] == "f32"
    assert "written in place" in write["reason"]
    assert report["summary"]["low_flops_share"] == 1


def test_inputs_and_buffers_are_still_updated():
    def count(net, x):
        x.mul_(2)
        net.total.add_(net.a(x))
        return net.b(net.total)

    def make():
        net = Net(count).requires_grad_(False)
        net.register_buffer("total", torch.zeros(8, 8))
        return net

    export(make(), noise(8, 8))
    convert()
    results = []
    for module in make(), torch.export.load("out.pt2").module():
        x = noise(8, 8)
        results.append(to_arrays([module(x), module(x), x, module.total]))
    assert_close(*results, 3e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_norm_in_training_still_updates_its_statistics(dtype):
    def make():
        net = Net(lambda net, x: net.b(net.norm(net.a(x))))
        net.norm = torch.nn.BatchNorm1d(8)
        return net.to(dtype)

    x = noise(16, 8).to(dtype)
    export(make(), x)
    convert("--dtype=bf16" if dtype == torch.float16 else "--dtype=f16")
    results = []
    for module in make(), torch.export.load("out.pt2").module():
        results.append(
            to_arrays([module(x), module.norm.running_mean, module.norm.running_var])
        )
    assert_close(*results, 3e-2 if dtype == torch.float16 else 3e-3)


def test_a_view_by_strides_gets_the_memory_that_it_expects():
    def peek(net, x):
        return net.b(net.a(x)[:2].as_strided((4, 8), (16, 1)))

    x = noise(8, 8)
    assert_converts(export(peek, x), x, runs=False, flags=["--allow=*"])


def test_a_write_that_cannot_be_followed_converts_and_does_not_run():
    def program(net, x):
        y = net.a(x)
        y.t()[:4].reshape(4, 2, 4).add_(1)
        return net.b(y)

    x = noise(8, 8)
    assert_converts(export(program, x), x, runs=False)
    said = tool("amp-run", "out.pt2", "--inputs=random", status=1).stderr
    assert "written under another name" in said
    assert "run_decompositions()" in said
