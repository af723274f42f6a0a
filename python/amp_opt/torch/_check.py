"""`check`: the shape check for a model that raises, and so cannot be exported."""

import contextlib
import inspect
import threading
import traceback
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

import amp_opt
from amp_opt._temporary import run_on_file
from amp_opt.torch import _internals
from amp_opt.torch._archive import Archive
from amp_opt.torch._check_recorder import Recorder
from amp_opt.torch._check_refusals import run_stand_in
from amp_opt.torch._check_undo import undoing


def _named_modules(model: Any) -> dict[str, nn.Module]:
    """Find the modules that a subject is known to use, by the prefix of their paths."""
    owner = getattr(model, "__self__", model)
    if isinstance(owner, nn.Module):
        return {"": owner}
    if not inspect.isfunction(model):
        return {}
    try:
        scope = inspect.getclosurevars(model)
    except ValueError:  # One of its variables is not yet bound.
        return {}
    visible = {**scope.globals, **scope.nonlocals}
    return {name: each for name, each in visible.items() if isinstance(each, nn.Module)}


def _named_inputs(
    model: Any, inputs: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    try:
        signature = inspect.signature(getattr(model, "forward", model))
        return dict(signature.bind(*inputs, **keywords).arguments)
    except (TypeError, ValueError):
        return {"input": inputs[0] if len(inputs) == 1 else inputs, **keywords}


def _detached(tensor: Tensor) -> Tensor:
    """Keep a backward pass in the model out of the graph that made an input."""
    return tensor if tensor.is_leaf else tensor.detach().requires_grad_()


@contextlib.contextmanager
def _op_by_op(recorder: Recorder, gradients: bool) -> Iterator[None]:
    thread = threading.get_ident()

    def adopt(module: nn.Module, _: Any) -> None:
        if threading.get_ident() == thread:
            recorder.adopt(module, type(module).__name__)

    with contextlib.ExitStack() as stack:
        stack.enter_context(nn.modules.module.register_module_forward_pre_hook(adopt))
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        # The fast path makes a whole transformer layer one op, which hides its shapes.
        stack.enter_context(_internals.without_fused_layers())
        stack.enter_context(torch.set_grad_enabled(gradients))
        if not gradients:
            # It is autograd that takes `linear` or `batch_norm` apart, and those test
            # their shapes before they dispatch anything. Inference mode would skip it
            # too, but would leave tensors in the model's caches that cannot train.
            stack.enter_context(torch._C._AutoDispatchBelowAutograd())
        stack.enter_context(recorder)
        yield


def _record(
    model: Any, inputs: Sequence[Any], keywords: Mapping[str, Any], gradients: bool
) -> tuple[Archive, Exception | None, bool]:
    """Run a model. Return its graph, its failure, and whether that is an op's."""
    failure = None
    with undoing() as undo:
        recorder = Recorder(undo)
        undo.keep((inputs, keywords))
        for prefix, module in _named_modules(model).items():
            recorder.adopt(module, prefix)
        for name, value in _named_inputs(model, inputs, keywords).items():
            for path, leaf in pytree.tree_flatten_with_path(value)[0]:
                if isinstance(leaf, Tensor):
                    recorder.label(leaf, "input", name + pytree.keystr(path))
        with _op_by_op(recorder, gradients):
            try:
                model(*inputs, **keywords)
            except Exception as error:
                failure = error
                if not recorder.explains(error):
                    recorder.stack = [*traceback.walk_tb(error.__traceback__)][::-1]
                    try:
                        run_stand_in(recorder.stack)
                    except Exception as refusal:
                        explained = recorder.explains(refusal)
                        return recorder.finish(refusal), failure, explained
        return recorder.finish(failure), failure, recorder.explains(failure)


def check(model: Any, /, *inputs: Any, **keywords: Any) -> amp_opt.Report:
    """Check the shapes of `model(*inputs, **keywords)`, even if that call raises.

    `model` is a module, a method of one, or a function. It is run, and what the run
    does to modules, to tensors and to the random generators is then undone.

    Raises `amp_opt.ShapeError`, which points at the source lines at fault. A failure
    that shapes do not explain is raised as it is.
    """
    if not callable(model) or inspect.isclass(model):
        kind = "a class" if inspect.isclass(model) else type(model).__name__
        raise TypeError(f"check takes a module or a function, not {kind}")
    archive, failure, by_op = _record(model, inputs, keywords, gradients=False)
    if isinstance(failure, RuntimeError) and "grad" in str(failure):
        # The model differentiates something itself, so it needs autograd after all.
        inputs, keywords = pytree.tree_map_only(Tensor, _detached, (inputs, keywords))
        archive, failure, by_op = _record(model, inputs, keywords, gradients=True)
    if failure is not None and not by_op:
        raise failure
    name = getattr(model, "__name__", type(model).__name__)
    try:
        report = run_on_file(name, ".pt2", archive.write, amp_opt.check)
    except amp_opt.Error as error:
        # With no report, it is the tool that could not run.
        if failure is None or isinstance(error, amp_opt.ShapeError) or not error.report:
            raise error from failure
        failure.add_note(str(error))
    else:
        if failure is None:
            return report
        failure.add_note("amp_opt found no shape error in the ops up to this failure")
    raise failure
