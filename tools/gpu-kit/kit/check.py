"""A whole model against PyTorch, in each precision, eager and replayed."""

from kit import models
from kit.context import REPLAY, Context
from kit.exported import TOLERANCES, Sample, export


def run(context: Context, name: str) -> None:
    model = models.build(name, context.small)
    original = export(model, context.scratch / "f32.onnx")
    converted = context.scratch / "f16.onnx"
    sample = Sample(context, model, batch=2)
    with context.results.attempt("convert") as facts:
        _, summary = context.call("amp-opt", original, "-o", converted)
        facts["summary"] = summary.replace(f"{original}: ", "").strip()
    for precision, tolerance in TOLERANCES.items():
        path = converted if precision == "f16" else original
        flags = ["--tf32"] if precision == "tf32" else []
        for mode, repeat in {"eager": [], "replay": REPLAY}.items():
            label = f"{precision} {mode}"
            with context.results.attempt(label, tolerance=tolerance) as facts:
                sample.run(path, precision, flags + repeat, facts)
