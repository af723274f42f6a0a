"""Runs one benchmark. Its results go to stdout, and its progress to stderr."""

import argparse
import sys

from bench.accuracy import command as accuracy
from bench.cache import BenchError


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    benchmarks = parser.add_subparsers(required=True, metavar="BENCHMARK")
    about = "convert pretrained models with amp-opt and its peers, and compare"
    subparser = benchmarks.add_parser("accuracy", help=about, description=about)
    accuracy.add_arguments(subparser)
    subparser.set_defaults(run=accuracy.run)
    options = parser.parse_args()
    try:
        return int(options.run(options))
    except (BenchError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
