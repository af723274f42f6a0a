"""One model's mixed precision beside our TF32 and torch.compile, for the summary."""

import importlib
import json
from pathlib import Path
from typing import Any

import torch
from torch import nn

from kit import models
from kit.context import Context, KitError
from kit.exported import Sample, export
from kit.lineup import COMPILE_MODES, list_due
from kit.timing import Network, place, time_ours, time_torch


def compile_peer(network: nn.Module, contender: str) -> Network:
    # Choices that were tuned while `precompile` shared the GPU must not be kept.
    config: Any = importlib.import_module("torch._inductor.config")
    config.autotune_local_cache = False
    torch.compiler.reset()
    compiled: Network = torch.compile(
        network, mode=COMPILE_MODES[contender], dynamic=False
    )
    return compiled


def _time_and_profile(
    sample: Sample, path: Path, contender: str, facts: dict[str, Any]
) -> None:
    precision = contender.split()[-1]
    try:
        time_ours(sample, path, precision, facts, "--profile")
    except KitError as error:
        if "ended with status" not in str(error):
            raise
        # A profile that fails must not cost the timing.
        facts["profile_error"] = str(error)
        time_ours(sample, path, precision, facts)
        return
    results, steps = sample.context.results, facts.pop("steps")
    facts["steps_ms"] = round(sum(step["ms"] for step in steps), 4)
    line = {"part": results.part, "name": contender, "batch": sample.batch}
    with open(results.folder / "profiles.jsonl", "a", encoding="utf-8") as file:
        print(json.dumps(line | {"steps": steps}), file=file)


def run(context: Context, name: str) -> None:
    due = list_due(context, name)
    model = models.build(name, context.small)
    path = context.scratch / "model.onnx"
    if any(contender not in COMPILE_MODES for contender, _ in due):
        export(model, path)
    samples = {n: Sample(context, model, n) for n in sorted({n for _, n in due})}
    peer = place(model.network, context.device)
    for contender, batch in due:
        with context.results.attempt(contender, batch=batch) as facts:
            if contender in COMPILE_MODES:
                compiled = compile_peer(peer, contender)
                facts |= time_torch(compiled, samples[batch], context.device)
            else:
                _time_and_profile(samples[batch], path, contender, facts)
