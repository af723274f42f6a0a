"""The private parts of PyTorch that the backend uses. Tests pin each of them."""

import contextlib
import functools
import inspect
import linecache
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import torch
import torch._dynamo
from torch import fx
from torch._C._dynamo import eval_frame
from torch._dynamo.backends import registry
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.backends.debugging import boxed_nop
from torch._dynamo.guards import install_guard
from torch._dynamo.source import GlobalStateSource
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._dynamo.types import FrameAction, FrameExecStrategy
from torch._functorch import config as aot_config
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import TracingContext, detect_fake_mode
from torch._prims_common import is_contiguous_or_false
from torch._subclasses.fake_tensor import is_fake, unset_fake_temporarily
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.shape_prop import _extract_tensor_metadata
from torch.utils import _pytree as pytree

from amp_opt._versions import PYTORCH, release

# Looked up now, so that one that has moved is named before any model is compiled.
_USED_LATER = (
    fx._lazy_graph_module._use_lazy_graph_module,
    fx._symbolic_trace.is_fx_symbolic_tracing,
    torch._C._AutoDispatchBelowAutograd,
    torch._C._DisableAutocast,
    torch._C._DisableTorchDispatch,
    torch._C._are_functorch_transforms_active,
    torch._C._autograd._top_saved_tensors_default_hooks,
    torch._C._get_function_stack_at,
    torch._C._is_cow_tensor,
    torch._C._len_torch_function_stack,
    torch._TorchCompileInductorWrapper,
    torch._dispatch.python.enable_python_dispatcher,
    torch._dynamo.OptimizedModule,
    torch._dynamo.config.skip_fwd_side_effects_in_bwd_under_checkpoint,
    torch._dynamo.config.skip_nnmodule_hook_guards,
    torch._dynamo.eval_frame._stance.stance,
    torch._dynamo.utils.counters,
    torch._lazy_clone,
    torch.amp.autocast_mode._enter_autocast,
    torch.amp.autocast_mode._exit_autocast,
    torch.autograd.forward_ad._current_level,
    torch.overrides._pop_mode_temporarily,
)

Compiled = Callable[..., Any]
Decompositions = Mapping[Any, Callable[..., Any]]
KeyedPass = tuple[Callable[[fx.Graph], None], str]

Restart = torch._dynamo.exc.RestartAnalysis
boxed = make_boxed_func
run_graph = boxed_nop
partition = min_cut_rematerialization_partition
leaves = pytree.tree_leaves
is_any_autocast_enabled = torch._C._is_any_autocast_enabled

_CUSTOM_FORWARD = re.compile(
    r'File "(.*autocast_mode.py)", line (\d+), in decorate_fwd'
)

# Dynamo


def register_unless_known(name: str, backend: Callable[..., Any]) -> None:
    if name not in registry.list_backends(exclude_tags=()):
        registry.register_backend(backend, name=name)


def _with_its_own_code(function: Any) -> Any:
    """Copy a function, since Dynamo counts recompilations by the code object."""
    code, closure = function.__code__.replace(), function.__closure__
    copy = FunctionType(
        code, function.__globals__, None, function.__defaults__, closure
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    copy.__module__, copy.__qualname__ = function.__module__, function.__qualname__
    vars(copy).update(vars(function))
    return copy


def compile_apart(function: Callable[..., Any], **keywords: Any) -> Compiled:
    """Call `torch.compile`, with a recompile limit that other models do not use up.

    A checkpoint may have side effects, which then happen once, as they would without
    it. Dynamo would otherwise leave the whole checkpoint to eager, and so to f32.
    Nor would it notice a hook that a layer gains after the first call.
    """
    if "isolate_recompiles" in inspect.signature(torch.compile).parameters:
        keywords["isolate_recompiles"] = True
    else:
        function = _with_its_own_code(function)
    compiled = torch.compile(function, **keywords)
    settings = {
        "skip_fwd_side_effects_in_bwd_under_checkpoint": True,
        "skip_nnmodule_hook_guards": False,
    }
    # A mode turns the fused layers off, but an older Dynamo hides it from them.
    sees_modes = release(torch.__version__) >= (2, 16)
    as_under_a_mode = contextlib.nullcontext if sees_modes else without_fused_layers

    def call(*args: Any, **kwargs: Any) -> Any:
        with torch._dynamo.config.patch(settings), as_under_a_mode():
            return compiled(*args, **kwargs)

    return call


@contextlib.contextmanager
def without_fused_layers() -> Iterator[None]:
    """Keep PyTorch from running a whole transformer layer as one op."""
    if not torch.backends.mha.get_fastpath_enabled():
        yield
        return
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(True)


def never_compile_alone(function: Callable[..., Any], *, callees: bool) -> None:
    """Let Dynamo trace into `function`, but not start a graph there, nor in callees."""
    below = FrameAction.SKIP if callees else FrameAction.DEFAULT
    strategy = FrameExecStrategy(FrameAction.SKIP, below)
    eval_frame.set_code_exec_strategy(function.__code__, strategy)


def is_forced_eager() -> bool:
    """Whether compiling is switched off, as it is by `set_stance("force_eager")`."""
    stance = torch._dynamo.eval_frame._stance.stance
    return bool(stance == "force_eager" or torch._dynamo.config.disable)


def is_tracing_symbolically() -> bool:
    return bool(fx._symbolic_trace.is_fx_symbolic_tracing())


def is_transforming() -> bool:
    """Whether a transform of `torch.func`, or forward-mode autograd, is under way."""
    is_dual = torch.autograd.forward_ad._current_level >= 0
    return bool(is_dual or torch._C._are_functorch_transforms_active())


def has_saved_tensor_hooks() -> bool:
    """Whether any are active, as they are in a checkpoint and its recomputation."""
    return torch._C._autograd._top_saved_tensors_default_hooks(True) is not None


def has_reached_recompile_limit() -> bool:
    reasons = torch._dynamo.utils.counters["unimplemented"]
    return any("recompile" in each.lower() and "limit" in each for each in reasons)


def enters_compiled_code(code: CodeType) -> bool:
    """Whether this is the function that `torch.compile` returns."""
    in_dynamo = code.co_filename == torch._dynamo.eval_frame.__file__
    return in_dynamo and code.co_name == "compile_wrapper"


def has_compile_decorator(function: Callable[..., Any]) -> bool:
    """Whether it is under `torch.compile` or `torch.compiler.disable`."""
    return hasattr(function, "_torchdynamo_orig_callable")


def in_place_of(compiled: Compiled, wrapper: Compiled) -> Compiled:
    """Give `wrapper` the attributes of a compiled graph, and keep Dynamo calling it."""
    functools.update_wrapper(wrapper, compiled)
    # PyTorch 2.10 would follow this past the wrapper.
    vars(wrapper).pop("_torchdynamo_orig_callable", None)
    return wrapper


def is_compiled_wrapper(module: torch.nn.Module) -> bool:
    return isinstance(module, torch._dynamo.OptimizedModule)


def traced_frame() -> tuple[CodeType, Mapping[str, Any]] | None:
    """Return the code and the variables of the frame that Dynamo is compiling."""
    tracer = _tracer()
    return tracer and (tracer.f_code, tracer.f_locals)


def whole_graph() -> fx.Graph | None:
    """Return the graph that Dynamo made, of which DDP hands over a piece at a time."""
    tracer = _tracer()
    return tracer and tracer.output.graph


def _tracer() -> Any:
    with contextlib.suppress(AttributeError):
        return InstructionTranslator.current_tx()
    return None


def recompile_unless(holds: Callable[[], bool], description: str) -> None:
    """Add a guard to the frame that is being compiled."""

    def add(builder: Any, guard: Any) -> None:
        add_guard = builder.guard_manager.root.add_lambda_guard
        try:
            add_guard(lambda _: holds(), [description], None)
        except TypeError:  # PyTorch 2.10 takes no stack of the user's.
            add_guard(lambda _: holds(), [description])

    if TracingContext.try_get():
        install_guard(GlobalStateSource().make_guard(add))


def input_source(placeholder: fx.Node) -> str:
    """Return Dynamo's expression for an input, such as "L['self']._buffers['b']"."""
    name = getattr(
        getattr(placeholder.meta.get("grapharg"), "source", None), "name", ""
    )
    return str(name() if callable(name) else name)


def real_input(placeholder: fx.Node) -> Any:
    """Return the value that an input has in this call, even where DDP passes a fake."""
    return getattr(placeholder.meta.get("grapharg"), "example", None)


def has_values(tensor: Any) -> bool:
    plain = type(tensor) in (torch.Tensor, torch.nn.Parameter)
    return plain and not (is_fake(tensor) or tensor.is_meta or tensor.is_nested)


@contextlib.contextmanager
def really_computing() -> Iterator[None]:
    with unset_fake_temporarily(), torch.no_grad(), torch._C._DisableAutocast():
        yield


def is_inside_autocast() -> bool:
    """Whether any `autocast` block is open, though it may have `enabled=False`."""
    torch.autocast_increment_nesting()
    return bool(torch.autocast_decrement_nesting())


def autocast_switch(node: fx.Node) -> str | None:
    """Say whether a node of Dynamo's turns autocast "on" or "off", or does "exit"."""
    if node.target is torch.amp.autocast_mode._enter_autocast:
        return "on" if len(node.args) < 3 or node.args[2] else "off"
    return "exit" if node.target is torch.amp.autocast_mode._exit_autocast else None


def is_under_cast_inputs(stack_trace: str) -> bool:
    """Whether a call is under `custom_fwd(cast_inputs=...)`, and outside autocast."""
    frames = _CUSTOM_FORWARD.findall(stack_trace)
    # It has a line of its own for that case.
    return any(linecache.getline(f, int(n) - 1).strip() == "else:" for f, n in frames)


def is_under_custom_bwd(graph: fx.Graph) -> bool:
    traces = (node.meta.get("stack_trace") or "" for node in graph.nodes)
    return any(", in decorate_bwd\n" in trace for trace in traces)


def is_autograd_function(target: Any) -> bool:
    """Whether an operator's subgraphs are a forward pass, and then its backward."""
    return is_higher_order(target) and target.name() == "autograd_function_apply"


def is_inlined(target: Any) -> bool:
    """Whether AOTAutograd traces an operator's subgraphs into the graph around it."""
    names = ("tag_activation_checkpoint", "autograd_function_apply", "wrap")
    return is_higher_order(target) and target.name() in names


def is_higher_order(target: Any) -> bool:
    return isinstance(target, torch._ops.HigherOrderOperator)


def is_operator(target: Any) -> bool:
    return isinstance(target, torch._ops.OpOverload | torch._ops.OpOverloadPacket)


def is_mode_on_top(kind: type) -> bool:
    depth = torch._C._len_torch_function_stack()
    return depth > 0 and isinstance(torch._C._get_function_stack_at(depth - 1), kind)


def without_top_mode() -> contextlib.AbstractContextManager[Any]:
    context: contextlib.AbstractContextManager[Any]
    context = torch.overrides._pop_mode_temporarily()
    return context


# AOTAutograd


def trace_joint(
    module: fx.GraphModule, inputs: Sequence[Any], **compilers: Any
) -> Compiled:
    backend = aot_autograd(keep_inference_input_mutations=True, **compilers)
    compiled: Compiled = backend(module, inputs)
    return compiled


def is_outermost(graph: fx.Graph) -> bool:
    """Whether AOTAutograd traced this graph for the call, and not for an operator."""
    return "desc" in graph.output_node().meta


def is_gradient_input(placeholder: fx.Node) -> bool:
    return str(placeholder.target).startswith("tangents")


def input_position(placeholder: fx.Node) -> int | None:
    """Return which of the Dynamo graph's inputs this input of the joint graph is."""
    origin = placeholder.meta.get("desc")
    return origin.idx if type(origin).__name__ == "PlainAOTInput" else None


def is_backward(node: fx.Node) -> bool:
    return node.meta.get("partitioner_tag") in ("is_backward", "must_be_in_backward")


def written_out_backward(joint: fx.Graph) -> list[fx.Node]:
    """List the ops from the backward of an `autograd.Function`, which have no tag."""
    calls = (node for node in joint.nodes if node.op == "call_function")
    return [node for node in calls if not node.meta.get("partitioner_tag")]


def merging_equal_nodes(allowed: bool) -> contextlib.AbstractContextManager[Any]:
    context: contextlib.AbstractContextManager[Any]
    context = aot_config.patch(cse=allowed and aot_config.cse)
    return context


def is_gradient_sum(node: fx.Node) -> bool:
    return bool(node.meta.get("is_gradient_acc"))


def has_new_symbols(node: fx.Node) -> bool:
    """Whether the node's result has a size or a value that depends on data."""
    return bool(node.meta.get("unbacked_bindings"))


@contextlib.contextmanager
def faking(graph: fx.Graph) -> Iterator[Any]:
    """Compute on the graph's fake tensors, as they were computed when it was traced."""
    mode = detect_fake_mode([node.meta.get("val") for node in graph.nodes])
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        stack.enter_context(torch._C._DisableAutocast())
        stack.enter_context(torch._dispatch.python.enable_python_dispatcher())
        if mode is not None:
            stack.enter_context(mode)
            if mode.shape_env is not None:
                stack.enter_context(mode.shape_env.ignore_fresh_unbacked_symbols())
        yield mode


def can_view(tensor: torch.Tensor, sizes: Sequence[Any]) -> bool:
    if is_contiguous_or_false(tensor):
        return True
    # Trying the view itself would log the fake tensors' error.
    reshaped = tensor.reshape(sizes)
    return bool(reshaped.untyped_storage()._cdata == tensor.untyped_storage()._cdata)


def set_value(node: fx.Node, value: Any) -> None:
    node.meta["val"] = value
    if isinstance(value, torch.Tensor) and value.layout is torch.strided:
        node.meta["tensor_meta"] = _extract_tensor_metadata(value)
    else:
        node.meta.pop("tensor_meta", None)


def trace_decomposed(
    function: Callable[..., Any], inputs: Sequence[Any], table: Decompositions
) -> fx.GraphModule:
    with fx._lazy_graph_module._use_lazy_graph_module(True):
        return make_fx(function, decomposition_table=table)(*inputs)


# Inductor, which takes seconds to import, and so is imported only for its users.


def inductor_patches(mode: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return Inductor's settings. Raises RuntimeError for one that it does not know."""
    return dict(torch._TorchCompileInductorWrapper(mode, dict(options), None).config)


def inductor_decompositions() -> Decompositions:
    with PYTORCH.reaching_in():
        from torch._inductor.decomposition import select_decomp_table

    table: Decompositions = select_decomp_table()
    return table


def inductor_cache_folder() -> Path | None:
    with PYTORCH.reaching_in():
        from torch._inductor.runtime.runtime_utils import cache_dir

    return None if torch.compiler.config.force_disable_caches else Path(cache_dir())


def without_joint_cache() -> contextlib.AbstractContextManager[Any]:
    context: contextlib.AbstractContextManager[Any] = aot_config.patch(
        enable_autograd_cache=False, enable_remote_autograd_cache=False
    )
    return context


@functools.cache
def _joint_pass_class() -> type:
    with PYTORCH.reaching_in():
        from torch._inductor.custom_graph_pass import CustomGraphPass

    class JointPass(CustomGraphPass):  # type: ignore[misc]
        """Our pass and then the user's, since PyTorch 2.10 has room for only one."""

        def __init__(self, ours: KeyedPass, others: Any) -> None:
            others = others if isinstance(others, list | tuple) else [others]
            others = [each for each in others if each]
            self._passes = [ours[0], *others]
            keys = [isinstance(p, CustomGraphPass) and p.uuid() for p in others]
            # Inductor does not cache the work of a pass that has no key.
            self._identity = repr([ours[1], *keys]) if all(keys) else None

        def __call__(self, graph: fx.Graph) -> None:
            for run in self._passes:
                run(graph)

        def uuid(self) -> str | None:
            return self._identity

        def __deepcopy__(self, memo: object) -> "JointPass":
            return self

        def __reduce__(self) -> tuple[Any, ...]:
            # Inductor pickles its settings, for cache keys and for bug reports.
            return str, (self._identity,)

    return JointPass


def seed_lookups(graph: fx.Graph) -> list[fx.Node]:
    with PYTORCH.reaching_in():
        from torch._inductor.inductor_prims import lookup_seed

    return list(graph.find_nodes(op="call_function", target=lookup_seed))


def compile_with_inductor(
    module: fx.GraphModule,
    inputs: Sequence[Any],
    patches: Mapping[str, Any],
    cacheable: Mapping[str, str],
    first_pass: KeyedPass | None = None,
    last_pass: KeyedPass | None = None,
) -> Compiled:
    """Compile a Dynamo graph. `cacheable` has a version for each function of ours.

    `first_pass` is a function and its cache key. It gets each graph before any of
    Inductor's decompositions, and must apply them. `last_pass` gets it just before
    it is partitioned.
    """
    marked = "unsafe_marked_cacheable_functions"
    passes = {"joint_custom_pre_pass": first_pass, "joint_custom_post_pass": last_pass}
    with PYTORCH.reaching_in():
        from torch._inductor import config
        from torch._inductor.compile_fx import compile_fx

        theirs = {n: patches.get(n, getattr(config, n)) for n in (marked, *passes)}
    ours: dict[str, Any] = {marked: {**theirs[marked], **cacheable}}
    for name, given in passes.items():
        if given:
            ours[name] = _joint_pass_class()(given, theirs[name])
            ours["use_joint_graph_passes"] = True
    compiled: Compiled = compile_fx(
        module,
        inputs,
        config_patches={**patches, **ours},
        decompositions={} if first_pass else None,
    )
    return compiled
