"""`./dev bench accuracy`."""

import argparse
import sys

from bench.accuracy import suite, tables
from bench.accuracy.converters import AMP_OPT, CONVERTERS, get_conversion
from bench.models.catalog import MODELS, get_export
from bench.options import add_choices


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_choices(parser, "--models", MODELS)
    add_choices(parser, "--converters", CONVERTERS)
    parser.add_argument("--no-peers", action="store_true", help="run only amp-opt")


def run(options: argparse.Namespace) -> int:
    """Print the tables, and return 3 if amp-opt misses a target."""
    converters = [
        converter
        for name, converter in CONVERTERS.items()
        if name in options.converters
        and (converter.tool == AMP_OPT or not options.no_peers)
    ]
    rows = []
    for model in (MODELS[name] for name in dict.fromkeys(options.models)):
        for converter in (c for c in converters if suite.applies(c, model)):
            export = get_export(model)
            conversion = get_conversion(converter, export)
            rows.append(suite.judge(model, converter, export, conversion))
            figures = "  ".join(tables.format_figures(rows[-1]))
            print(f"bench: {conversion.folder}: {figures}", file=sys.stderr)
    if not rows:
        print("bench: none of these converters takes these models", file=sys.stderr)
        return 2
    print(tables.format_results(rows))

    misses = [
        f"{row.model.name}, {row.converter.name}: {miss}"
        for row in rows
        for miss in suite.list_misses(row)
    ]
    recommended = [row for row in tables.select_recommended(rows) if row.score]
    if len(recommended) == len(MODELS):
        mean = tables.average_bytes(recommended)
        if mean > suite.MAX_BYTES_RATIO:
            misses.append(f"{mean:.3f} of f32's bytes, over {suite.MAX_BYTES_RATIO}")
    for miss in misses:
        print(f"bench: missed: {miss}", file=sys.stderr)
    return 3 if misses else 0
