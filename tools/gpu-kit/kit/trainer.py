"""One way to train a model, and what can be measured of its step."""

import contextlib
import copy
import re
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from kit import models
from kit.context import KitError
from kit.transformers import Bert

CLASSES = 1000
_ATTENTION = re.compile(r"aten::_scaled_dot_product_(?!.*backward)(\w+)")
_TYPES = {"float": "f32", "c10::Half": "f16"}


class Classifier(nn.Module):  # type: ignore[misc, unused-ignore]
    """A network with its loss, so that a compiler sees both."""

    def __init__(self, network: nn.Module):
        super().__init__()
        self.network = network
        is_bert = isinstance(network, Bert)
        self.head = nn.Linear(network.pooler.out_features, CLASSES) if is_bert else None

    def forward(self, labels: Tensor, *inputs: Tensor) -> Tensor:
        outputs = self.network(*inputs)
        logits = outputs if self.head is None else self.head(outputs[1])
        return functional.cross_entropy(logits, labels)


class Task:
    """A model in training mode on the host, and one batch on the device."""

    def __init__(self, name: str, small: bool, device: str):
        model = models.build(name, small)
        self.device = device
        self.size = 8 if small else 64
        self.classifier = Classifier(model.network).train()
        for module in self.classifier.modules():
            # A cumulative average reads a count back from the GPU at every norm.
            if isinstance(module, nn.BatchNorm2d):
                module.momentum = 0.1
        inputs = model.inputs(self.size)
        # Flash attention takes no mask, and whether we keep it is to be found out.
        inputs.pop("attention_mask", None)
        self.batch = [
            x.to(device, memory_format=torch.channels_last)
            if x.dim() == 4
            else x.to(device)
            for x in (torch.randint(CLASSES, (self.size,)), *inputs.values())
        ]


class Trainer:
    """Trains a copy of the task's model, as `prepare` returns it."""

    def __init__(
        self,
        task: Task,
        prepare: Callable[[nn.Module], nn.Module],
        *,
        autocast: bool,
        scaled: bool,
    ):
        self.task, self.autocast = task, autocast
        model = copy.deepcopy(task.classifier)
        model.to(task.device, memory_format=torch.channels_last)
        self.parameters = list(model.parameters())
        # Fused, so that the scaler need not wait for the GPU. The rates are so small
        # that the one batch is not learnt, and the gradients stay as they were.
        self.optimizer = (
            torch.optim.SGD(self.parameters, 1e-6, momentum=0.9, fused=True)
            if model.head is None
            else torch.optim.AdamW(self.parameters, 1e-8, fused=True)
        )
        self.scaler = torch.amp.GradScaler(task.device, enabled=scaled)
        self.model = prepare(model)

    def _loss(self) -> Tensor:
        self.optimizer.zero_grad()
        # Not `enabled=False`, which asks amp_opt for f32.
        low = torch.autocast(self.task.device, torch.float16)
        with low if self.autocast else contextlib.nullcontext():
            loss: Tensor = self.model(*self.task.batch)
        return loss

    def step(self) -> None:
        self.scaler.scale(self._loss()).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def gradient(self) -> Tensor:
        """All the gradients, at the first loss scale that they do not overflow."""
        while True:
            self.scaler.scale(self._loss()).backward()
            self.scaler.unscale_(self.optimizer)
            self.scaler.update()
            whole = torch.cat([p.grad.flatten().cpu() for p in self.parameters])
            if whole.isfinite().all():
                return whole.double()
            if self.scaler.get_scale() <= 1:
                raise KitError("the gradients are not finite at any loss scale")

    def saved_bytes(self) -> int:
        """What the forward pass keeps for the backward pass, besides parameters."""
        saved = {}

        def note(tensor: Tensor) -> Tensor:
            storage = tensor.untyped_storage()
            saved[storage.data_ptr()] = storage.nbytes()
            return tensor.detach()

        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            loss = self._loss()
        loss.backward()
        own = {p.untyped_storage().data_ptr() for p in self.parameters}
        return sum(size for address, size in saved.items() if address not in own)

    def attention(self) -> list[str]:
        """The attention kernels of a forward pass, each with the type of its query."""
        with torch.autograd.profiler.profile(record_shapes=True) as profile:
            self._loss()
        kernels = set()
        for event in profile.kineto_results.events():
            if found := _ATTENTION.fullmatch(event.name()):
                kind = event.dtypes()[0]
                kernels.add(f"{found[1]} {_TYPES.get(kind, kind)}")
        return sorted(kernels)
