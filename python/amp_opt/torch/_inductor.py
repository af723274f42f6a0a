"""Compiles a graph with Inductor, whose caches must know how it was converted.

The edits depend on the example inputs, which differ from run to run. So the graph that
the compiler was sent is kept beside Inductor's cache. A later run sends it again with
its own examples, which also gives the report, and takes the earlier run's cache key
only if the edits come back the same.
"""

import contextlib
import functools
import hashlib
import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import fx

from amp_opt import Error
from amp_opt._locate import find_amp_opt, find_library
from amp_opt.torch import _calls, _internals, _prepare, _seeds, _values
from amp_opt.torch._conversion import Answer, Conversion, Request, giving_up

# These ask for something to be said or checked, and change no edit.
_REPORTING = ("report", "save_policy", "explain", "min_low_share")


def _hash(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@functools.cache
def _python_version() -> str:
    return _hash([f.read_bytes() for f in sorted(Path(__file__).parent.glob("*.py"))])


def _compiler_version() -> list[tuple[int, int]]:
    version = []
    for find in (find_amp_opt, find_library):
        with contextlib.suppress(Error):
            status = find().stat()
            version.append((status.st_size, status.st_mtime_ns))
    return version


def _options(conversion: Conversion) -> list[tuple[str, Any]]:
    options = {k: v for k, v in conversion.flags.items() if k not in _REPORTING}
    policy = options.get("policy")
    if isinstance(policy, str | os.PathLike) and os.path.isfile(policy):
        options["policy"] = Path(policy).read_bytes()
    return [(k, sorted(v) if isinstance(v, set) else v) for k, v in options.items()]


def _outline(node: fx.Node) -> Any:
    value = node.meta.get("example_value")
    if not isinstance(value, torch.Tensor):
        return None
    strides = value.stride() if value.layout is torch.strided else value.layout
    return value.dtype, value.device, value.shape, strides, value.requires_grad


def _identify(conversion: Conversion) -> str:
    """Hash all that the edits depend on, but for the values of the inputs."""
    module = conversion.prepared.module
    return _hash(
        (torch.__version__, _python_version(), _compiler_version()),
        _options(conversion),
        [each.code for each in _prepare.graphs_in(module)],
        [_outline(node) for node in module.graph.nodes],
        [(each["role"], each.get("name")) for each in conversion.inputs],
        conversion.prepared.sites,
        (torch.is_grad_enabled(), _internals.is_any_autocast_enabled()),
    )


class _Record:
    """The file that says what an earlier run sent, and under which key it compiled."""

    def __init__(self, identity: str) -> None:
        folder = _internals.inductor_cache_folder()
        self._path = folder and folder / "amp_opt" / f"{identity}.json"

    def recall(self, conversion: Conversion) -> tuple[Answer, str] | None:
        """Return today's answer and the earlier key, if the edits are the same."""
        if not self._path:
            return None
        try:
            saved = json.loads(self._path.read_bytes())
            request = Request(**saved["request"])
        except (OSError, ValueError):
            return None
        answer = conversion.ask(request)
        return (answer, saved["key"]) if answer.digest() == saved["edits"] else None

    def keep(self, answer: Answer, key: str) -> None:
        if not self._path:
            return
        saved = {"request": vars(answer.request), "edits": answer.digest(), "key": key}
        # Without the file the next run is only slower.
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(exist_ok=True)
            handle, partial = tempfile.mkstemp(dir=self._path.parent)
            with open(handle, "w") as file:
                file.write(json.dumps(saved))
            os.replace(partial, self._path)


def _run_joint_pass(conversion: Conversion, graph: fx.Graph) -> None:
    table = _internals.inductor_decompositions()
    if _internals.is_outermost(graph):
        conversion.convert(graph, table)
        return
    with giving_up("a subgraph does not decompose"):
        _values.evaluate(graph, table, {})


def compile_inductor(
    module: fx.GraphModule,
    inputs: Sequence[Any],
    patches: dict[str, Any],
    conversion: Conversion | None,
) -> _internals.Compiled:
    """Compile a Dynamo graph, as it stands if there is no `conversion`."""
    ours = (_calls.well_typed, _calls.low_attention)
    cacheable = {f"{f.__module__}.{f.__name__}": _python_version() for f in ours}
    compile_graph = functools.partial(
        _internals.compile_with_inductor, module, inputs, patches, cacheable
    )
    if conversion is None:
        return compile_graph()
    identity = _identify(conversion)
    record = _Record(identity)
    recalled = record.recall(conversion)
    key = recalled[1] if recalled else _hash(identity, conversion.inputs)
    first_pass = functools.partial(_run_joint_pass, conversion), key
    last_pass = _seeds.separate_seeds, _python_version()
    compiled = compile_graph(first_pass, last_pass)
    if not conversion.answer and not recalled:
        # The cache had the graph, but the record that its report needs is gone.
        with _internals.without_joint_cache():
            compiled = compile_graph(first_pass, last_pass)
    if conversion.answer:
        record.keep(conversion.answer, key)
    elif recalled:
        conversion.answer = recalled[0]
    return compiled
