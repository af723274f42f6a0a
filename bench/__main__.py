"""Runs one benchmark. Its results go to stdout, and its progress to stderr."""

import argparse
import sys

from bench import calibration, compile_time
from bench.accuracy import command as accuracy
from bench.cache import BenchError
from bench.convert import command as convert
from bench.models.workloads import command as models
from bench.performance import counts, speed, startup
from bench.shapes import command as shapes
from bench.training import command as training

BENCHMARKS = {
    "accuracy": (accuracy, "compare amp-opt with its peers on pretrained models"),
    "calibration": (calibration, "time --calibrate on samples of differing lengths"),
    "compile": (compile_time, "time torch.compile on BERT-base, with and without us"),
    "convert": (convert, "time conversions of large ONNX models, beside two peers"),
    "counts": (counts, "count the steps, bytes and registers of CUDA plans (default)"),
    "models": (models, "convert whole models, and run them before and after"),
    "shapes": (shapes, "break one number at a time in real networks, and check them"),
    "speed": (speed, "time seven models on the CPU, beside ONNX Runtime"),
    "startup": (startup, "time BERT-base until its first result, cold and cached"),
    "training": (training, "train small PyTorch models beside f32 and autocast"),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    benchmarks = parser.add_subparsers(required=True, metavar="BENCHMARK")
    for name, (module, about) in BENCHMARKS.items():
        subparser = benchmarks.add_parser(name, help=about, description=about)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    words = sys.argv[1:]
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words.insert(0, "counts")
    options = parser.parse_args(words)
    try:
        return int(options.run(options))
    except (BenchError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
