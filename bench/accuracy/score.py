"""Judges a model's file, whichever tool wrote it."""

import json
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import onnx

from bench import arrays, cache
from bench.accuracy import faithful, tally
from bench.models.catalog import Export


@dataclass(frozen=True)
class Score:
    error: float  # the worst relative L2 of any output on any sample; inf for a NaN
    low_share: float  # of the FLOPs
    casts: int
    tensor_bytes: int
    refusal: str | None  # why stock ONNX Runtime does not load it


def summarize(message: object) -> str:
    """Reduce an error to its first line."""
    return str(message).strip().partition("\n")[0]


def find_refusal(file: Path) -> str | None:
    try:
        arrays.open_session(file, optimize=True)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        return summarize(error).replace(str(file), file.name)
    return None


def measure(export: Export, file: Path) -> Score:
    refusal = find_refusal(file)
    session = faithful.FaithfulSession(onnx.load(file))
    graph, types = session.graph, session.types
    error, low_flops, all_flops, tensor_bytes = 0.0, 0, 0, 0
    for sample in export.samples:
        run = session.run(arrays.load_arrays(sample))
        expected = export.load_expected(sample)
        error = max(error, arrays.measure_error(run.outputs, expected))
        low, total = tally.count_flops(graph, types, run.shapes)
        low_flops, all_flops = low_flops + low, all_flops + total
        tensor_bytes += tally.count_bytes(graph, types, run.shapes)
    casts = tally.count_casts(graph, types)
    return Score(error, low_flops / all_flops, casts, tensor_bytes, refusal)


def get_score(export: Export, file: Path) -> Score:
    """Measure a file, unless the cache has the score of the same bytes."""

    def fill(folder: Path) -> None:
        (folder / "score.json").write_text(json.dumps(asdict(measure(export, file))))

    sources = [arrays.__file__, faithful.__file__, tally.__file__, __file__]
    code = cache.digest_code(*map(Path, sources))
    key = cache.digest(export.key, cache.digest_file(file), code, version("onnx"))
    folder = cache.provide(cache.get_root() / "scores" / key, key, fill)
    return Score(**json.loads((folder / "score.json").read_text()))
