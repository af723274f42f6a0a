"""Times ONNX Runtime as `amp-run --bench --json` times itself.

It is a process of its own, so that its threads are gone when the next one is timed.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np
import onnxruntime as ort

WARM_UPS, LEAST_RUNS, MOST_RUNS, BUDGET_SECONDS = 2, 10, 1000, 2.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--inputs", type=Path, required=True)
    parser.add_argument("--output", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--bench", action="store_true")
    options = parser.parse_args()
    with np.load(options.inputs) as archive:
        feeds = dict(archive)

    settings = ort.SessionOptions()
    settings.log_severity_level = 4
    settings.intra_op_num_threads = options.threads
    start = time.perf_counter()
    session = ort.InferenceSession(
        options.model, settings, providers=["CPUExecutionProvider"]
    )
    outputs = session.run(None, feeds)
    figures = {"ready_ms": 1000 * (time.perf_counter() - start)}

    if options.bench:
        times: list[float] = []
        while len(times) < WARM_UPS + LEAST_RUNS or (
            len(times) < MOST_RUNS and sum(times) < BUDGET_SECONDS
        ):
            start = time.perf_counter()
            session.run(None, feeds)
            times.append(time.perf_counter() - start)
        figures["median_ms"] = 1000 * statistics.median(times[WARM_UPS:])
    if options.output:
        names = [output.name for output in session.get_outputs()]
        np.savez(options.output, **dict(zip(names, outputs, strict=True)))
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
