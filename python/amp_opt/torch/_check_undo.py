"""Undoes what a trial run does to a model, its inputs and the random generators."""

import contextlib
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def tensors_in(value: Any) -> list[Tensor]:
    """List the tensors in an op's arguments or results."""
    if isinstance(value, list | tuple):
        return [tensor for each in value for tensor in tensors_in(each)]
    return [value] if isinstance(value, Tensor) else []


def _storages(value: Any) -> dict[int, Any]:
    dense = (each for each in tensors_in(value) if each.layout is torch.strided)
    return {s._cdata: s for s in (each.untyped_storage() for each in dense)}


def _is_written(argument: Any) -> bool:
    # The schemas of the norms and the observers do not own up to their statistics.
    alias = argument.alias_info
    return bool(alias and alias.is_write) or argument.name.startswith("running_")


class Undo:
    """A log of changes. It copies only the memory that is about to be written."""

    def __init__(self) -> None:
        self._steps: list[Callable[[], object]] = []
        # Holding an object keeps its id from being used again.
        self._kept: dict[int, object] = {}
        self._writable: set[int] = set()

    def keep(self, value: Any) -> None:
        """Note a module or a container with all that it holds, or a tensor's place."""
        if id(value) in self._kept:
            return
        held: Sequence[Any] = ()
        if isinstance(value, Tensor):
            self._keep_tensor(value)
        elif isinstance(value, torch.Generator):
            state = value.get_state()
            self._steps.append(lambda: value.set_state(state))
        elif isinstance(value, nn.Module):
            # A lazy module changes its class when it is first run.
            kind, held = type(value), [vars(value)]
            self._steps.append(lambda: object.__setattr__(value, "__class__", kind))
        elif isinstance(value, dict):
            held = list(value.values())
            self._keep_content(value, list(value.items()), value.update)
        elif isinstance(value, list | set):
            held = list(value)
            fill = value.extend if isinstance(value, list) else value.update
            self._keep_content(value, held, fill)
        elif isinstance(value, tuple):
            held = value
        else:
            return
        self._kept[id(value)] = value
        for each in held:
            self.keep(each)

    def _keep_content(self, box: Any, content: Any, fill: Callable[..., None]) -> None:
        def identities() -> list[int]:
            parts = [*box, *box.values()] if isinstance(box, dict) else box
            return [id(each) for each in parts]

        def restore() -> None:
            # Some containers refuse to be written, and those have not changed.
            if identities() != before:
                box.clear()
                fill(dict(content) if isinstance(box, dict) else content)

        before = identities()
        self._steps.append(restore)

    def _keep_tensor(self, tensor: Tensor) -> None:
        if tensor.layout is not torch.strided or tensor.is_nested:
            return
        with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            kind, data, wanted = type(tensor), tensor.data, tensor.requires_grad
            gradient = tensor.grad if tensor.is_leaf else None

        def restore() -> None:
            with torch._C.DisableTorchFunction():
                if _place(tensor) != _place(data):
                    tensor.data = data
                if tensor.is_leaf and tensor.grad is not gradient:
                    tensor.grad = gradient
                if tensor.is_leaf:
                    tensor.requires_grad = wanted
            tensor.__class__ = kind

        self._steps.append(restore)

    def before(self, op: Any, arguments: Mapping[str, Any]) -> None:
        """Save what `op` will overwrite, unless the run itself made it."""
        for argument in op._schema.arguments:
            value = arguments.get(argument.name)
            if isinstance(value, torch.Generator):
                self.keep(value)
            elif _is_written(argument):
                for key, storage in _storages(value).items():
                    if key not in self._writable and storage.device.type != "meta":
                        self._writable.add(key)
                        self._keep_bytes(storage)

    def _keep_bytes(self, storage: Any) -> None:
        saved = storage.clone()

        def restore() -> None:
            if storage.nbytes() != saved.nbytes():
                storage.resize_(saved.nbytes())
            storage.copy_(saved)

        self._steps.append(restore)

    def after(self, arguments: Mapping[str, Any], result: Any) -> None:
        given = _storages(list(arguments.values()))
        self._writable.update(_storages(result).keys() - given.keys())

    def roll_back(self) -> None:
        while self._steps:
            self._steps.pop()()


def _place(tensor: Tensor) -> object:
    return *_storages(tensor), tensor.storage_offset(), tensor.size(), tensor.stride()


@contextlib.contextmanager
def undoing() -> Iterator[Undo]:
    undo = Undo()
    python, numpy = random.getstate(), np.random.get_state()
    # Asking for a GPU's generator would start CUDA.
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    with torch.random.fork_rng(gpus, device_type="cuda"):
        try:
            yield undo
        finally:
            undo.roll_back()
            random.setstate(python)
            np.random.set_state(numpy)
