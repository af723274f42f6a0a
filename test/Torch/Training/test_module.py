"""What `mixed_precision` does to a module, and what it leaves alone."""

import abc
import copy
import dataclasses
import inspect
import io

import amp_opt.torch
import pytest
import torch
from amp_opt.torch import mixed_precision, reports
from judging import BF16, F16, F32, Net, assert_agrees, convert, matmul_types, run
from torch import nn
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint


@dataclasses.dataclass
class Batch:
    x: torch.Tensor


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(16, 16), nn.Linear(16, 16)

    def forward(self, x, scale=1):
        return self.second(self.first(x).tanh()) * scale

    def encode(self, batch):
        return self.first(batch.x)

    def each_layer(self, x):
        for layer in self.children():
            x = layer(x)
        return x

    def reset(self):
        nn.init.normal_(self.first.weight)

    def train_step(self, x, optimizer, scaler):
        optimizer.zero_grad()
        loss = self(x).square().mean()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        return loss.item()


X = torch.randn(8, 16, generator=torch.Generator().manual_seed(0))


def test_it_changes_the_module_in_place_and_keeps_its_face():
    model = Model()
    keys, text, parameters = (
        list(model.state_dict()),
        repr(model),
        [*model.parameters()],
    )
    assert mixed_precision(model, backend="eager") is model
    assert isinstance(model, Model) and repr(model) == text
    assert list(model.state_dict()) == keys
    assert all(a is b for a, b in zip(parameters, model.parameters(), strict=True))
    assert list(inspect.signature(model.forward).parameters) == ["x", "scale"]
    assert set(matmul_types(model, X)) == {F16}
    assert {p.grad.dtype for p in parameters} == {F32}
    assert set(matmul_types(Model(), X)) == {F32}


def test_a_second_call_changes_nothing_but_the_options_that_differ():
    model = convert(Model())
    model(X)
    mixed_precision(model, backend="eager")(X)
    assert list(reports()) == ["Model.forward"]
    mixed_precision(model, "bf16", "eager")
    assert set(matmul_types(model, X)) == {BF16}
    assert type(model).__bases__ == (Model,)


def through_pickle(model):
    file = io.BytesIO()
    torch.save(model, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, through_pickle])
def test_a_copy_is_converted_and_shares_nothing(duplicate):
    model = convert(Model(), dtype="bf16")
    before = model(X)
    twin = duplicate(model)
    assert torch.equal(twin(X), before)
    nn.init.zeros_(twin.second.weight)
    assert torch.equal(model(X), before) and not torch.equal(twin(X), before)
    assert set(matmul_types(twin, X)) == {BF16}
    assert model.first.weight.grad is None


def test_a_method_that_uses_layers_is_compiled():
    plain = Model()
    found = convert(plain).encode(Batch(X))
    assert reports()["Model.encode"].summary.low_flops_share == 1
    torch.testing.assert_close(found, plain.first(X), atol=5e-3, rtol=0)


def test_a_method_that_proves_to_compute_is_compiled_from_then_on(said):
    model = convert(Model())
    model.each_layer(X)
    assert said("Model.each_layer: runs unconverted") and not reports()
    model.each_layer(X)
    assert reports()["Model.each_layer"].summary.low_flops_share == 1


def test_other_methods_are_left_alone():
    plain = Model()
    model = convert(plain)
    for each in (plain, model):
        torch.manual_seed(1)
        each.reset()
    assert torch.equal(model.first.weight, plain.first.weight) and not reports()


def test_a_method_that_the_user_keeps_from_dynamo_stays_eager(said):
    class Partly(Model):
        @torch.compiler.disable
        def finish(self, x):
            return self.second(x)

        def forward(self, x):
            return self.finish(self.first(x))

    assert matmul_types(convert(Partly()), X) == [F16, F32, F32, F32, F16]
    assert said("Partly.forward: runs unconverted")


def test_a_recurrent_layer_is_said_to_run_unconverted(said):
    convert(nn.Sequential(nn.Linear(16, 16), nn.GRU(16, 16)))(X)
    assert said("runs unconverted")


def test_a_graph_module_still_pickles():
    model = convert(torch.fx.symbolic_trace(nn.Linear(16, 4)))
    torch.testing.assert_close(through_pickle(model)(X), model(X), atol=5e-3, rtol=0)
    assert set(matmul_types(model, X)) == {F16}


def test_a_method_may_hold_the_whole_step_and_the_scaler_skips_overflows():
    model = convert(Model())
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2)
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**30)
    before = model.first.weight.clone()
    first = model.train_step(X, optimizer, scaler)
    assert torch.equal(model.first.weight, before) and scaler.get_scale() == 2.0**29
    assert [model.train_step(X, optimizer, scaler) for _ in range(40)][-1] < first / 4
    assert list(reports()) == ["Model.forward"]


def test_hooks_still_run():
    model, seen = convert(Model()), []
    model.register_forward_hook(lambda *args: seen.append("model"))
    model.first.register_forward_hook(lambda *args: seen.append("first"))
    model(X)
    assert seen == ["first", "model"]


def test_a_hook_that_comes_after_the_first_call_runs():
    model = convert(Model())
    before = model(X)
    with model.second.register_forward_hook(lambda layer, x, y: -y):
        assert torch.equal(model(X), -before)
    assert torch.equal(model(X), before)


def test_low_parameters_keep_their_ties_and_gradients(said):
    model = Model().bfloat16()
    model.second.weight = model.first.weight
    model.register_buffer("table", torch.ones(2, dtype=BF16))
    run(model, X.bfloat16())
    mixed_precision(model, "bf16", "eager")
    assert model.second.weight is model.first.weight and model.table.dtype == BF16
    assert {t.dtype for p in model.parameters() for t in (p, p.grad)} == {F32}
    assert said("Model: restored 3 parameters from bf16 to f32")


@pytest.mark.parametrize(
    "model", [nn.Linear(16, 4), nn.Sequential(nn.Linear(16, 4), nn.Tanh())], ids=type
)
def test_the_modules_of_torch_itself(model):
    assert_agrees(convert(model), model, X)
    assert list(reports()) == [f"{type(model).__name__}.forward"]


def test_models_do_not_use_up_each_others_recompile_limit(said):
    with torch._dynamo.config.patch(recompile_limit=1):
        for _ in range(2):
            convert(Model())(X)
    assert len(reports()) == 2 and not said("unconverted")


def test_a_converted_module_inside_another():
    plain = nn.Sequential(Model(), nn.Linear(16, 4))
    model = copy.deepcopy(plain)
    mixed_precision(model[0], backend="eager")
    assert_agrees(model, plain, X)
    assert_agrees(mixed_precision(model, backend="eager"), plain, X)
    assert list(reports()) == ["Model.forward", "Sequential.forward"]


def test_export_sees_the_model_as_written():
    plain = Model()
    assert torch.equal(torch.export.export(convert(plain), (X,)).module()(X), plain(X))


def test_fullgraph_is_passed_on():
    def body(self, x):
        torch._dynamo.graph_break()
        return self.a(x)

    with pytest.raises(torch._dynamo.exc.Unsupported):
        convert(Net(body), fullgraph=True)(X)


@pytest.mark.parametrize(
    ("keywords", "error", "text"),
    [
        ({"dtype": "f8"}, ValueError, "dtype must be 'f16' or 'bf16'"),
        ({"backend": "xla"}, ValueError, "backend must be"),
        ({"denny": "mm"}, TypeError, "'denny' is neither a keyword"),
        ({"deny": 3}, TypeError, "deny needs names"),
        ({"verify": "random"}, TypeError, "verify applies to files"),
        ({"mode": "fastest"}, ValueError, "fastest"),
        ({"max_autotune": True, "backend": "eager"}, ValueError, "is for Inductor"),
    ],
)
def test_wrong_keywords_are_refused_before_any_change(keywords, error, text):
    model = Model().half()
    with pytest.raises(error, match=text):
        mixed_precision(model, **keywords)
    assert type(model) is Model and model.first.weight.dtype == F16


def test_only_a_plain_module_is_taken():
    with pytest.raises(TypeError, match="needs a torch.nn.Module"):
        amp_opt.torch.mixed_precision(torch.tanh)
    with pytest.raises(TypeError, match="a ModuleDict is never called"):
        mixed_precision(nn.ModuleDict({"generator": Model()}))
    with pytest.raises(TypeError, match="compiles the model itself"):
        amp_opt.torch.mixed_precision(torch.compile(Model()))


def test_a_checkpointed_method_is_compiled_from_its_first_call(said):
    model = convert(Model())
    checkpoint(model.each_layer, X, use_reentrant=False).sum().backward()
    assert list(reports()) == ["Model.each_layer"] and not said("unconverted")


def test_a_transform_runs_in_f32_and_later_calls_do_not(said):
    plain = Model()
    model = convert(plain)
    jacobians = [torch.func.jacrev(each)(X) for each in (model, plain)]
    assert torch.equal(*jacobians) and said("under torch.func")
    with forward_ad.dual_level(), torch.no_grad():
        x = forward_ad.make_dual(X, X)
        assert torch.equal(*(forward_ad.unpack_dual(m(x))[1] for m in (model, plain)))
    assert set(matmul_types(model, X)) == {F16}


def test_symbolic_tracing_sees_the_model_as_written():
    plain = Model()
    assert torch.equal(torch.fx.symbolic_trace(convert(plain))(X), plain(X))


def test_a_registry_of_subclasses_keeps_the_users_class():
    registry = {}

    class Registered(Model, abc.ABC):
        def __init_subclass__(cls, key):
            registry[key] = cls

    class Named(Registered, key="named"):
        pass

    model = convert(Named())
    assert registry == {"named": Named} and isinstance(model, Named)
    assert set(matmul_types(copy.deepcopy(model), X)) == {F16}


def test_a_lazy_module_stays_converted():
    model = convert(nn.LazyLinear(4))
    assert set(matmul_types(model, X)) == {F16} and isinstance(model, nn.Linear)
