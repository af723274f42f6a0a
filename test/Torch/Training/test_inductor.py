"""Inductor's side: its options, its fusion, and its caches."""

import shutil

import pytest
import torch
from amp_opt.torch import _inductor, _internals, _seeds, _summary, reports
from judging import (
    BF16,
    F16,
    F32,
    Net,
    assert_agrees,
    compile_bare,
    matmul_types,
    ops,
    run,
)
from torch._dynamo.utils import counters
from torch._inductor import config, metrics
from torch._inductor.utils import run_and_get_code
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

X = torch.randn(8, 16, generator=torch.Generator().manual_seed(0))


def linear(self, x):
    return F.linear(x, self.a.weight)


def compile_anew(model, *inputs, **options):
    """Act as a new process would. Returns the types that ran, and if the cache hit."""
    torch.compiler.reset()
    counters.clear()
    _summary._history = _summary._History()
    types = matmul_types(compile_bare(model, backend="inductor", **options), *inputs)
    return set(types), counters["aot_autograd"]["autograd_cache_hit"] == 1


def test_a_warm_compile_hits_the_cache_and_still_reports(said, tmp_path):
    plain = Net(linear)
    compile_anew(plain, X)
    cold = reports()["Net.forward"].json["ops"]
    assert compile_anew(plain, X + 1, report=tmp_path / "r.json") == ({F16}, True)
    assert [op.type for op in ops()] == [op["type"] for op in cold]
    assert len(said("ops in f16")) == 2 and (tmp_path / "r.json").exists()

    shutil.rmtree(_internals.inductor_cache_folder() / "amp_opt")
    assert compile_anew(plain, X)[0] == {F16} and reports()


def test_repaired_calls_and_attention_are_cached_too():
    def body(self, x):
        x = F.linear(x.half(), self.a.weight)[None, None]
        return F.scaled_dot_product_attention(x, x, x)

    plain = Net(body)
    assert [compile_anew(plain, X)[1] for _ in range(2)] == [False, True]


def test_the_cache_knows_the_options_and_the_build(tmp_path, monkeypatch):
    plain, policy = Net(linear), tmp_path / "policy.json"
    compile_anew(plain, X)
    assert compile_anew(plain, X, dtype="bf16") == ({BF16}, False)
    for text, types in (("{}", {F16}), ('{"deny": ["*"]}', {F32})):
        policy.write_text(text)
        assert compile_anew(plain, X, policy=policy) == (types, False)
    monkeypatch.setattr(_inductor, "_compiler_version", lambda: [(0, 0)])
    assert compile_anew(plain, X) == ({F16}, False)


def test_the_cache_knows_the_examples():
    plain = Net(linear)
    assert compile_anew(plain, X)[0] == {F16}
    assert compile_anew(plain, X * 1e6) == ({F32}, False)
    assert compile_anew(plain, X)[0] == {F16}


def test_the_cache_knows_of_a_block_that_is_not_in_the_graph():
    def callee(self, x):
        torch._dynamo.graph_break()
        return linear(self, x)

    def in_a_block(self, x):
        with torch.autocast("cpu", enabled=False):
            return callee(self, x)

    assert compile_anew(Net(callee), X)[0] == {F16}
    assert compile_anew(Net(in_a_block), X)[0] == {F32}


def test_both_back_ends_get_the_same_decisions_and_inductor_fuses_the_casts():
    plain = Net(
        lambda self, x: self.b(F.layer_norm(F.gelu(self.a(x)), (16,))).softmax(-1)
    )

    def kernels(model):
        metrics.reset()
        with config.patch(fx_graph_cache=False):
            run(model, X)
        return metrics.generated_kernel_count

    def under_autocast(x):
        with torch.autocast("cpu", F16):
            return plain(x).float()

    theirs = torch.compile(Net(lambda self, x: under_autocast(x)))
    ours = compile_bare(plain, backend="inductor")
    assert 0 < kernels(ours) <= kernels(theirs)
    assert_agrees(ours, plain, X)
    run(compile_bare(plain), X)
    first, second = (
        [(o.name, o.type) for o in r.ops] for r in list(reports().values())
    )
    assert first == second and ops("native_layer_norm_backward")


def test_inductors_own_options_and_passes_go_on_to_it():
    seen = []

    def note(graph):
        targets = {node.target for node in graph.nodes}
        seen.append((config.max_fusion_size, torch.ops.aten.t.default in targets))

    options = {"joint_custom_pre_pass": note, "max_fusion_size": 7}
    compile_bare(Net(linear), backend="inductor", **options)(X)
    assert seen == [(7, False)] and reports()


def test_a_mode_goes_on_to_inductor(monkeypatch):
    def stop(module, inputs, patches, *rest):
        raise LookupError(patches)

    monkeypatch.setattr(_internals, "compile_with_inductor", stop)
    model = torch.compile(Net(), backend="amp_opt", mode="max-autotune-no-cudagraphs")
    with pytest.raises(Exception, match="'max_autotune': True"):
        model(X)


@pytest.mark.parametrize("checkpointed", [False, True])
def test_layers_with_dropout_share_a_kernel_and_keep_their_numbers(
    checkpointed, monkeypatch
):
    def body(self, x):
        def layer(x):
            return F.dropout(self.a(x))

        for _ in range(4):
            x = checkpoint(layer, x, use_reentrant=False) if checkpointed else layer(x)
        return x

    def step():
        torch.compiler.reset()
        torch.manual_seed(0)
        compiled = compile_bare(model, backend="inductor")
        output = compiled(X)
        return output, torch.autograd.grad(output.sum(), compiled.a.weight)

    def count_random_kernels(code):
        return sum("normalized_rand_cpu" in each for each in code[0].split("'''"))

    model = Net(body)
    # The code is written anew, but a kernel that has been built before is not rebuilt.
    with config.patch(fx_graph_cache=False), _internals.without_joint_cache():
        ours, our_code = run_and_get_code(step)
        monkeypatch.setattr(_seeds, "separate_seeds", lambda graph: None)
        stock, stock_code = run_and_get_code(step)
    torch.testing.assert_close(ours, stock, rtol=0, atol=0)
    assert count_random_kernels(our_code) < count_random_kernels(stock_code)
