"""What the `speed` parts measure, and how much of it a results folder has."""

from typing import Any

from kit.context import Context
from kit.results import Results

# The most telling models first. `./dev bench counts` has the same batches.
FULL_BATCHES = {
    "resnet50": 128,
    "bert": 64,
    "vit": 64,
    "mobilenet": 128,
    "gpt2": 16,
    "efficientnet": 128,
    "deeplab": 32,
}
OURS, TF32 = "amp-run f16", "amp-run tf32"
GRAPHED, DEFAULT = "torch.compile autocast", "torch.compile default"
# Both run under f16 autocast. The first replays CUDA Graphs, as we do.
COMPILE_MODES = {GRAPHED: "reduce-overhead", DEFAULT: "default"}

Entry = tuple[str, int]  # a contender and a batch size


def get_full_batch(model: str, small: bool) -> int:
    return 2 if small else FULL_BATCHES[model]


def list_entries(model: str, small: bool) -> list[Entry]:
    """In the order of measuring: those that no verdict needs come last."""
    full = get_full_batch(model, small)
    needed = [(OURS, full), (TF32, full), (OURS, 1), (GRAPHED, full), (DEFAULT, 1)]
    return [*needed, (TF32, 1), (GRAPHED, 1)]


def read_measured(results: Results, model: str) -> dict[Entry, dict[str, Any]]:
    """Each entry's latest result, if it passed: a wrong answer has no time."""
    latest = {
        (line["name"], line["batch"]): line
        for line in results.read()
        if line["part"] == f"speed-{model}" and "batch" in line
    }
    return {entry: line for entry, line in latest.items() if line["ok"]}


def list_due(context: Context, model: str) -> list[Entry]:
    done = read_measured(context.results, model) if context.resume else {}
    return [entry for entry in list_entries(model, context.small) if entry not in done]
