"""`./dev bench counts`: what each model's f16 plan for CUDA does, with no GPU."""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from bench.performance import catalog
from bench.performance.census import Census, judge, take_census
from bench.performance.plans import Json
from bench.performance.report import conclude, print_table
from bench.programs import call, say

Cells = tuple[object, ...]
KINDS = ("matmul", "conv", "attention", "kernel")
NAME_LENGTH = 48
LEGEND = """\
These are counts from saved f16 plans, not timings. No GPU was used.

- **Steps:** a library call or a generated kernel is one.
- **Moved:** the bytes that each step reads and writes, each element once a step.
- **Least:** the inputs, the outputs and the weights in use, each moved once, as if
  no activation ever left the chip.
- **Tensor cores:** the share of all FLOPs that is in contractions of a low type whose
  rows, strides and offsets are multiples of 8 elements. Depthwise convolutions cannot
  use them. {cudnn}
- **Arena / live:** the arena over the largest sum of slots that one step finds live.
- **16-byte loads:** a `loop_` kernel has them if they bring over half of the bytes
  that its PTX loads. It is exempt if an argument's address or size is no multiple of
  16, or if no input's size is the output's times or over 1, 2, 4 or 8."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    catalog.add_selection(parser)
    parser.add_argument(
        "--target",
        nargs="+",
        default=["sm_80", "sm_90"],
        metavar="SM",
        help="the GPUs to compile for (default: sm_80 sm_90)",
    )
    parser.add_argument(
        "--cudnn",
        action="store_true",
        help="ask the real cuDNN which of its steps use tensor cores; slower",
    )


def _megabytes(count: int) -> str:
    return f"{count / 1e6:.1f}"


def _shorten(step: Json) -> str:
    name = step["name"]
    return f"`{name if len(name) <= NAME_LENGTH else '…' + name[-NAME_LENGTH:]}`"


def _describe_plan(row: Census) -> Iterable[Cells]:
    yield (
        row.steps.total(),
        " + ".join(str(row.steps[kind]) for kind in KINDS),
        _megabytes(row.moved_bytes),
        _megabytes(row.kernel_bytes),
        _megabytes(row.least_bytes),
        f"{row.moved_bytes / row.least_bytes:.2f}",
        f"{row.tensor_core_share:.1%}",
        _megabytes(row.arena_bytes),
        f"{row.arena_ratio:.2f}",
    )


def _describe_contractions(row: Census) -> Iterable[Cells]:
    alike = defaultdict(list)
    for step, why in row.off_tensor_cores:
        alike[step["kind"], why].append(step)
    for (kind, why), steps in alike.items():
        flops = sum(step["flops"] for step in steps) / 1e6
        yield f"{len(steps)} {kind}", f"{flops:,.1f}", why, _shorten(steps[0])


def _describe_kernels(row: Census) -> Iterable[Cells]:
    spills = [f"{n}: {k.spill_bytes}" for n, k in row.kernels.items() if k.spill_bytes]
    registers = [f"{name}: {kernel.registers}" for name, kernel in row.kernels.items()]
    yield ", ".join(spills) or "none", ", ".join(registers)


def _describe_loads(row: Census) -> Iterable[Cells]:
    alike = defaultdict(list)
    for step, exemption in row.narrow:
        alike[step["symbol"], exemption].append(step)
    for (symbol, exemption), steps in alike.items():
        sizes = sorted(Counter(row.kernels[symbol].loads).items())
        loads = ", ".join(f"{count} × {size}" for size, count in sizes)
        yield symbol, len(steps), loads, exemption or "no", _shorten(steps[0])


def _tabulate(
    title: str,
    header: list[str],
    rows: list[Census],
    describe: Callable[[Census], Iterable[Cells]],
) -> None:
    """Targets with the same figures share a line."""
    targets = defaultdict(list)
    for row in rows:
        for cells in describe(row):
            targets[row.title, row.batch, cells].append(f"sm_{row.sm}")
    print_table(
        title,
        ["Model", "Batch", "Target", *header],
        [
            (model, batch, ", ".join(names), *cells)
            for (model, batch, cells), names in targets.items()
        ],
    )


def print_counts(rows: list[Census], cudnn: bool) -> int:
    asked = "For its own steps, cuDNN's choice of engine decides."
    print(LEGEND.format(cudnn=asked if cudnn else "`--cudnn` asks cuDNN as well."))
    header = ["Steps", " + ".join(KINDS), "Moved, MB", "By kernels, MB", "Least, MB"]
    header += ["Moved / least", "Tensor cores", "Arena, MB", "Arena / live"]
    _tabulate("Plans", header, rows, _describe_plan)
    header = ["Spilled bytes", "Registers"]
    _tabulate("Kernels, from ptxas", header, rows, _describe_kernels)
    header = ["Steps", "MFLOP", "Why", "First step"]
    _tabulate("Contractions off tensor cores", header, rows, _describe_contractions)
    header = ["Kernel", "Steps", "Loads × bytes", "Exempt", "First step"]
    _tabulate("Loops without 16-byte loads", header, rows, _describe_loads)
    return conclude(judge(rows))


def run(options: argparse.Namespace) -> int:
    """Print the counts, and return 3 if one is beyond its limit."""
    rows = []
    for subject, batch in catalog.select(options, on_gpu=True):
        export = catalog.get_subject_export(subject)
        shapes = [
            f"--input-shape={name}={'x'.join(map(str, (batch, *array.shape[1:])))}"
            for name, array in catalog.make_inputs(export, 1).items()
        ]
        for target in dict.fromkeys(options.target):
            say(f"compiling {subject.name} at batch {batch} for {target}")
            with tempfile.TemporaryDirectory() as scratch:
                plan = Path(scratch, "model.plan")
                call("amp-opt", export.file, *shapes, "--target", target, "-o", plan)
                rows.append(take_census(subject.title, batch, plan, options.cudnn))
    return print_counts(rows, options.cudnn)
