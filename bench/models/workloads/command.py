"""`./dev bench models`: convert whole models, and run them before and after."""

import argparse
import sys
import time

from bench.models.workloads.catalog import WORKLOADS, get_workload_export
from bench.options import add_choices
from bench.tables import format_row, format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_choices(parser, "--models", WORKLOADS)


def run(options: argparse.Namespace) -> int:
    """Print a table of errors, and return 3 if one is beyond its tolerance."""
    from bench.models.workloads.judging import TOLERANCES, get_file, measure

    print(format_table(["Model", "amp-opt's flags", "f32 error", "f16 error"]))
    missed = False
    for workload in (WORKLOADS[name] for name in dict.fromkeys(options.models)):
        cells = [workload.title, " ".join(workload.flags)]
        for dtype, tolerance in TOLERANCES.items():
            file, start = get_file(workload, dtype), time.perf_counter()
            error = measure(get_workload_export(workload), file)
            verdict = "passed" if error < tolerance else "missed"
            missed |= verdict == "missed"
            took = time.perf_counter() - start
            print(
                f"bench: {workload.name} in {dtype} {verdict}, in {took:.1f} s",
                file=sys.stderr,
            )
            cells.append(f"{error:.1e}")
        print(format_row(cells), flush=True)
    return 3 if missed else 0
