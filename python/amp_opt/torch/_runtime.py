"""Hands an inference graph to our own runtime: `backend="runtime"`."""

import operator
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, fx

import amp_opt
from amp_opt._logging import logger
from amp_opt.torch._archive import Archive, Json, plain_metadata
from amp_opt.torch._runtime_split import Split, Unsupported, split
from amp_opt.torch._runtime_weights import Snapshot

# Storing weights anew takes a conversion and a compilation. Those that change twice
# within this many calls are passed with each call instead.
_CALLS_WORTH_STORING = 8


def _to_array(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    value = value.detach().cpu()
    # A copy, since `numpy` would leave the caller's tensor unable to resize. NumPy
    # has no bf16, and the session rounds the f32 back without loss.
    dtype = torch.float32 if value.dtype == torch.bfloat16 else value.dtype
    return torch.empty(value.shape, dtype=dtype, device="cpu").copy_(value).numpy()


def _to_tensor(array: Any, traced: Tensor) -> Tensor:
    """Give a result the type, the device and the layout that PyTorch traced."""
    like = {"dtype": traced.dtype, "device": traced.device}
    strides = [s if isinstance(s, int) else s.node.hint for s in traced.stride()]
    if all(isinstance(each, int) for each in (*traced.shape, *traced.stride())):
        result = torch.empty_strided(traced.shape, strides, **like)
    else:
        # Of two axes with one stride, the inner is of size 1. A stride that depends
        # on data has no hint, and is that of an outer axis.
        def outwardness(axis: int) -> tuple[float, bool]:
            size, stride = traced.shape[axis], strides[axis]
            is_one = isinstance(size, int) and size == 1
            return float("inf") if stride is None else stride, not is_one

        order = sorted(range(traced.ndim), key=outwardness, reverse=True)
        result = torch.empty_permuted(array.shape, order, **like)
    return result.copy_(torch.from_numpy(array))


def _choose_device(graph: fx.Graph) -> Any:
    values = (node.meta.get("val") for node in graph.nodes)
    tensors = [each for each in values if isinstance(each, Tensor)]
    for tensor in tensors:
        if tensor.is_complex() or tensor.layout is not torch.strided:
            raise Unsupported("it has complex or sparse tensors")
        if tensor.dtype.is_floating_point and tensor.element_size() == 1:
            raise Unsupported(f"it has tensors of {tensor.dtype}")
        if not tensor.is_cpu and (not tensor.is_cuda or tensor.device.index):
            raise Unsupported(f"it has tensors on {tensor.device}")
    return "cuda" if any(each.is_cuda for each in tensors) else "cpu"


def _warn(reason: object) -> None:
    logger.warning("amp_opt: the runtime leaves a graph to PyTorch: %s", reason)


class _Runner:
    """The runtime's part of a graph, with a session that follows the weights."""

    def __init__(
        self,
        module: fx.GraphModule,
        parts: Split,
        inputs: Mapping[str, Json],
        metadata: Callable[[fx.Node], dict[str, str]],
        on_report: Callable[[amp_opt.Report], object],
        flags: Mapping[str, Any],
    ) -> None:
        self._parts, self._inputs, self._metadata = parts, inputs, metadata
        self._on_report, self._flags = on_report, flags
        self._device = _choose_device(parts.inner)
        self._arguments = [n.name for n in module.graph.find_nodes(op="placeholder")]
        self._read = {n.name for n in parts.inner.find_nodes(op="placeholder")}
        self._constants = {
            node.name: operator.attrgetter(node.target)(module)
            for node in module.graph.find_nodes(op="get_attr", sort=False)
            if node.name in self._read
        }
        self._weights = {
            node.name
            for node in parts.inner.find_nodes(op="placeholder")
            if inputs.get(node.name, {}).get("role") in ("parameter", "buffer")
            and node.name not in self._constants
            and isinstance(value := node.meta["val"], Tensor)
            and all(isinstance(size, int) for size in value.shape)
        }
        self._stored: dict[str, Snapshot] = {}
        self._session: amp_opt.Session | None = None
        self._folder = ""
        self._calls_since_change = _CALLS_WORTH_STORING
        self._turn = threading.Lock()

    def _open(self, given: Mapping[str, Any]) -> amp_opt.Session:
        self._stored = {name: Snapshot(given[name]) for name in self._weights}
        stored = {name: each.value for name, each in self._stored.items()}
        # A readable name would replace the one by which an input is passed.
        inputs = {
            name: {k: v for k, v in entry.items() if k != "name" or name in stored}
            for name, entry in self._inputs.items()
            if name in self._read
        }
        archive = Archive(
            self._parts.inner,
            metadata=self._metadata,
            inputs=inputs,
            stored=stored | self._constants,
        )
        with tempfile.TemporaryDirectory(prefix="amp-opt-") as folder:
            self._folder = folder
            path = Path(folder, "graph.pt2")
            archive.write(path)
            threads = torch.get_num_threads()
            session = amp_opt.Session(
                path, self._device, amp=True, threads=threads, **self._flags
            )
        if report := session.report:
            self._on_report(amp_opt.Report(report.json, self.tidy(report.text)))
        return session

    def tidy(self, text: str) -> str:
        """Take the name of a file that is gone out of a message."""
        return text.replace(f"{self._folder}/graph.pt2", "graph")

    def _follow_weights(self, given: Mapping[str, Any]) -> amp_opt.Session:
        changed = {k for k, each in self._stored.items() if not each.matches(given[k])}
        if changed:
            if self._calls_since_change < _CALLS_WORTH_STORING:
                self._weights -= changed
            self._calls_since_change = 0
            self.close()
        self._calls_since_change += 1
        if self._session is None:
            self._session = self._open(given)
        return self._session

    def close(self) -> None:
        session, self._session, self._stored = self._session, None, {}
        if session:
            session.close()

    def run(self, arguments: Sequence[Any]) -> list[Tensor]:
        given = dict(zip(self._arguments, arguments, strict=True))
        with self._turn:
            session = self._follow_weights(given)
            names = (port.name for port in session.inputs)
            arrays = session.run({name: _to_array(given[name]) for name in names})
        pairs = zip(session.outputs, self._parts.results, strict=True)
        return [_to_tensor(arrays[port.name], traced) for port, traced in pairs]


def compile_for_runtime(
    module: fx.GraphModule,
    inputs: Mapping[str, Json],
    flags: Mapping[str, Any],
    *,
    fallback: Callable[[], Callable[..., Any]] | None = None,
    metadata: Callable[[fx.Node], dict[str, str]] = plain_metadata,
    on_report: Callable[[amp_opt.Report], object] = lambda report: None,
) -> Callable[..., Any]:
    """Return a function that computes `module` in mixed precision, on our runtime.

    `module` is an unconverted ATen graph, as AOTAutograd gives it to a compiler. The
    function takes the graph's inputs one by one: wrap it in `make_boxed_func`.

    `inputs` and `metadata` are as for `Archive`. The inputs whose role is "parameter"
    or "buffer" are stored as constants at the first call, and again if they change.
    `flags` are `amp_opt.convert`'s keywords. `on_report` gets each conversion's report.

    If the runtime cannot run the graph, a logged warning says why, `fallback` is
    called once, and what it returns is used from then on: by default `module` itself.
    A missed tolerance or share, and a wrong flag, raise.
    """
    fallback = fallback or (lambda: module)
    try:
        parts = split(module)
        if not parts.results:
            return cast(Callable[..., Any], parts.outer)
        runner = _Runner(module, parts, inputs, metadata, on_report, flags)
    except Unsupported as reason:
        _warn(reason)
        return fallback()
    other: Callable[..., Any] | None = None
    given_up = False

    def call(*arguments: Any) -> Any:
        nonlocal other, given_up
        if other and given_up:
            return other(*arguments)
        try:
            return parts.outer(*arguments, *runner.run(arguments))
        except amp_opt.MissedError:
            raise
        except amp_opt.Error as error:
            reason = runner.tidy(str(error))
        other = other or fallback()
        # If the data is at fault PyTorch raises too, and the next call is ours again.
        results = other(*arguments)
        given_up = True
        runner.close()
        _warn(reason)
        return results

    return call


def warn_of_gradients() -> None:
    """Say why a graph that AOTAutograd differentiates does not go to the runtime."""
    _warn(
        "it needs gradients, and the runtime only runs inference\n"
        "  help: call the model under torch.no_grad()"
    )
