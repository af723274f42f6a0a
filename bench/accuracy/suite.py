"""Which converter meets which model, and what amp-opt must reach there."""

from dataclasses import dataclass

from bench.accuracy.converters import Conversion, Converter
from bench.accuracy.score import Score, find_refusal, get_score, summarize
from bench.cache import BenchError
from bench.models.catalog import MODELS, Export, Model

MAX_ERROR = 1e-2
MAX_BYTES_RATIO = 0.7  # in geometric mean
MAX_RUNS = 20

# These overflow in f16 in a way that only samples show.
NEED_DATA = ("t5-encoder", "t5-decoder")
MIN_LOW_SHARE = (
    dict.fromkeys(MODELS, 0.99) | {"detr": 0.97} | dict.fromkeys(NEED_DATA, 0.75)
)


@dataclass(frozen=True)
class Row:
    model: Model
    converter: Converter
    failure: str | None = None
    score: Score | None = None
    bytes_ratio: float | None = None  # over the f32 model's
    runs: int | None = None


def applies(converter: Converter, model: Model) -> bool:
    if converter.dtype == "bf16":
        return model.name == "resnet50"
    return converter.name != "calibrate" or model.name in NEED_DATA


def get_recommended(model: Model) -> str:
    """Name the converter that the targets are set for."""
    return "calibrate" if model.name in NEED_DATA else "amp-opt"


def judge(
    model: Model, converter: Converter, export: Export, conversion: Conversion
) -> Row:
    runs = conversion.count_runs()
    if conversion.failure:
        return Row(model, converter, f"no model; {conversion.failure}", runs=runs)
    baseline = get_score(export, export.file)
    try:
        score = get_score(export, conversion.file)
    except (BenchError, OSError, MemoryError):
        raise
    except Exception as error:  # ONNX's and ONNX Runtime's share no narrower base.
        # If ONNX Runtime takes the model, the fault may be the judge's.
        if not find_refusal(conversion.file):
            raise BenchError(f"cannot evaluate {conversion.file}: {error}") from error
        return Row(model, converter, f"invalid model; {summarize(error)}", runs=runs)
    ratio = score.tensor_bytes / baseline.tensor_bytes
    return Row(model, converter, None, score, ratio, runs)


def list_misses(row: Row) -> list[str]:
    """Say which of amp-opt's targets a row misses. Peers and baselines have none."""
    name = row.converter.name
    searched = name in {"search", "tight-search"}
    if not searched and name not in {get_recommended(row.model), "bf16"}:
        return []
    if not row.score:
        return [str(row.failure)]
    misses = []
    if searched and (row.runs is None or row.runs > MAX_RUNS):
        misses.append(f"{row.runs} runs, not at most {MAX_RUNS}")
    least = MIN_LOW_SHARE[row.model.name]
    if not searched and row.score.low_share < least:
        misses.append(f"{row.score.low_share:.2%} of FLOPs low, under {least:.0%}")
    if row.converter.dtype == "f16" and row.score.error > MAX_ERROR:
        misses.append(f"an error of {row.score.error:.2e}, over {MAX_ERROR:.0e}")
    if row.converter.dtype == "f16" and row.score.refusal:
        misses.append(f"ONNX Runtime does not load it: {row.score.refusal}")
    return misses
