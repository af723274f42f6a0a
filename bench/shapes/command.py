"""`./dev bench shapes`."""

import argparse
import sys
from pathlib import Path

from bench.accuracy.converters import AMP_OPT
from bench.options import add_choices
from bench.shapes import suite, tables
from bench.shapes.catalog import ARCHITECTURES, get_export
from bench.shapes.keep import keep_faults


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_choices(parser, "--models", ARCHITECTURES)
    parser.add_argument(
        "--seed", type=int, default=0, help="chooses the mutants (default: 0)"
    )
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="DIR",
        help="save the mutants that amp-opt misses, wrongly refuses or does not name "
        "in its notes, with their diagnostics",
    )


def run(options: argparse.Namespace) -> int:
    """Print the tables, and return 3 if amp-opt misses a target."""
    names = dict.fromkeys(options.models)
    trials = []
    for name in names:
        batch = suite.run_trials(get_export(ARCHITECTURES[name]), options.seed)
        figures = "  ".join(tables.format_figures(batch, AMP_OPT))
        print(f"bench: {name}: {figures}", file=sys.stderr)
        if options.keep:
            keep_faults(batch, options.keep)
        trials += batch
    print(tables.format_results(trials, options.seed))

    misses = suite.list_misses(trials)
    refused = suite.score(trials, AMP_OPT).refused
    if len(names) == len(ARCHITECTURES) and refused < suite.MIN_REFUSED:
        misses.append(f"only {refused} mutants are refused, not {suite.MIN_REFUSED}")
    for miss in misses:
        print(f"bench: missed: {miss}", file=sys.stderr)
    return 3 if misses else 0
