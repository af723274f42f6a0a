"""Draws mutants by a seed, and keeps ONNX Runtime's verdict on each."""

import json
import random
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice, zip_longest
from pathlib import Path

import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors

from bench import cache
from bench.arrays import Arrays, open_session, run_session
from bench.shapes.catalog import Export
from bench.shapes.graph import Graph
from bench.shapes.mutations import KINDS, Mutation, list_mutations

REFUSED_EACH = 27  # per architecture
MAX_DRAWS = 60  # per architecture and kind
MAX_REPEATS = 3  # per node and kind
REFUSALS = (
    ort_errors.Fail,
    ort_errors.InvalidArgument,
    ort_errors.InvalidGraph,
    ort_errors.RuntimeException,
)


@dataclass(frozen=True)
class Verdict:
    """ONNX Runtime's. A mutant that runs but changes an output is neither kind."""

    refusal: str | None = None
    harmless: bool = False  # It runs, and the outputs keep their shapes.


@dataclass(frozen=True)
class Mutant:
    mutation: Mutation | None  # None for the model as it was exported
    verdict: Verdict


def make_model(export: Export, mutation: Mutation | None) -> onnx.ModelProto:
    model = export.load_graph()
    del model.graph.value_info[:]
    if mutation:
        mutation.apply(Graph(model.graph, export.folder))
    return model


def take_turns(
    mutations: Iterable[Mutation], key: Callable[[Mutation], str], most: int | None
) -> list[Mutation]:
    groups = defaultdict(list)
    for mutation in mutations:
        groups[key(mutation)].append(mutation)
    turns = islice(zip_longest(*groups.values()), most)
    return [mutation for turn in turns for mutation in turn if mutation]


def shuffle(mutations: Sequence[Mutation], seed: str) -> list[Mutation]:
    """Spread the draw over nodes, and draw a rare op as often as a common one."""
    mixed = random.Random(seed).sample(mutations, len(mutations))
    spread = take_turns(mixed, lambda mutation: mutation.node, MAX_REPEATS)
    return take_turns(spread, lambda mutation: mutation.site, None)[:MAX_DRAWS]


def draw(
    mutations: Sequence[Mutation], seed: str, judge: Callable[[Mutation], Verdict]
) -> list[tuple[Mutation, Verdict]]:
    """Draw until enough are refused, always of the kind that has the fewest."""
    queues = {
        kind: shuffle([m for m in mutations if m.kind == kind], seed) for kind in KINDS
    }
    refused: Counter[str] = Counter()
    drawn = []
    while refused.total() < REFUSED_EACH and any(queues.values()):
        kind = min((k for k in KINDS if queues[k]), key=lambda k: refused[k])
        mutation = queues[kind].pop(0)
        verdict = judge(mutation)
        refused[kind] += bool(verdict.refusal)
        drawn.append((mutation, verdict))
    return drawn


def measure_outputs(file: Path, sample: Arrays) -> list[tuple[int, ...]]:
    outputs = run_session(open_session(file, optimize=False), sample)
    return [array.shape for array in outputs.values()]


def make_judge(export: Export, scratch: Path) -> Callable[[Mutation], Verdict]:
    export.copy_weights(scratch)
    sample = export.load_sample()
    expected = measure_outputs(export.file, sample)

    def judge(mutation: Mutation) -> Verdict:
        onnx.save(make_model(export, mutation), scratch / "mutant.onnx")
        try:
            shapes = measure_outputs(scratch / "mutant.onnx", sample)
        except REFUSALS as error:
            return Verdict(refusal=str(error).replace(f"{scratch}/", ""))
        return Verdict(harmless=shapes == expected)

    return judge


def get_mutants(export: Export, seed: int) -> list[Mutant]:
    """Return the unchanged model, then its mutants. No shape check has a say."""
    name = export.architecture.name
    mutations = list_mutations(Graph(export.load_graph().graph, export.folder))

    def fill(folder: Path) -> None:
        print(f"bench: running mutants of {name} in ONNX Runtime", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            drawn = draw(mutations, f"{name} {seed}", make_judge(export, Path(scratch)))
        rows = [[mutations.index(m), v.refusal, v.harmless] for m, v in drawn]
        (folder / "verdicts.json").write_text(json.dumps(rows, indent=1))

    here = Path(__file__).parent
    code = [here / file for file in ("graph.py", "mutations.py", "mutants.py")]
    key = cache.digest(export.key, cache.digest_code(*code), version("onnxruntime"))
    folder = cache.provide(cache.get_root() / "mutants" / f"{name}-{seed}", key, fill)
    rows = json.loads((folder / "verdicts.json").read_text())
    return [
        Mutant(None, Verdict(harmless=True)),
        *(Mutant(mutations[index], Verdict(*verdict)) for index, *verdict in rows),
    ]
