"""Graphs of CUDA's kernels, converted on fake tensors. None of them runs."""

import pytest
import torch
from amp_opt.torch import _internals
from amp_opt.torch._conversion import Conversion, Unconvertible
from amp_opt.torch._settings import read_settings
from judging import F16, F32
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

aten = torch.ops.aten
FLASH = aten._scaled_dot_product_flash_attention.default
EFFICIENT = aten._scaled_dot_product_efficient_attention.default


def convert(function, shapes, table=None, **options):
    with FakeTensorMode():
        inputs = [torch.empty(shape, device="cuda") for shape in shapes]
        module = make_fx(function)(*inputs)
    conversion = Conversion(module, inputs, read_settings(options))
    conversion.convert(module.graph, table or {})
    return module.graph


def operands(graph, target):
    (node,) = graph.find_nodes(op="call_function", target=target)
    return [each.meta["val"] for each in node.args if isinstance(each, torch.fx.Node)]


def flash(x):
    return [aten.to.dtype(FLASH(*[aten.to.dtype(x, F16)] * 3)[0], F32)]


def test_flash_attention_keeps_low_operands():
    assert {
        each.dtype for each in operands(convert(flash, [(2, 2, 7, 16)]), FLASH)
    } == {F16}


def test_flash_attention_is_never_given_f32():
    with pytest.raises(Unconvertible, match="no f32 form"):
        convert(flash, [(2, 2, 7, 16)], deny="*attention*")


@pytest.mark.parametrize(("options", "dtype"), [({}, F16), ({"deny": "*"}, F32)])
def test_a_mask_keeps_the_alignment_that_pytorch_gave_it(options, dtype):
    def efficient(x, mask):
        padded = aten.constant_pad_nd(aten.to.dtype(mask, F16), [0, 1])
        aligned = aten.expand(aten.slice(padded, 3, 0, 7), [2, 2, 7, 7])
        low = aten.to.dtype(x, F16)
        return [aten.to.dtype(EFFICIENT(low, low, low, aligned, False)[0], F32)]

    graph = convert(efficient, [(2, 2, 7, 16), (2, 1, 7, 7)], **options)
    found = operands(graph, EFFICIENT)
    assert {each.dtype for each in found} == {dtype}
    assert found[-1].stride() == (56, 0, 8, 1)


def test_a_norm_has_f32_statistics_once_decomposed():
    def layers(x, weight, gain):
        y, mean, _ = aten.native_layer_norm(aten.mm(x, weight), [16], gain, gain, 1e-5)
        return aten.mm(y, weight), mean

    table = _internals.inductor_decompositions()
    graph = convert(layers, [(8, 16), (16, 16), (16,)], table)
    assert operands(graph, aten.var_mean.correction)[0].dtype == F32
    products = graph.find_nodes(op="call_function", target=aten.mm.default)
    assert [each.meta["val"].dtype for each in products] == [F16, F16]
