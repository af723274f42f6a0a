"""`./dev bench convert`: the time and memory of whole conversions, beside two peers."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import cache
from bench.accuracy import converters
from bench.convert.graphs import write_deep, write_heavy
from bench.models.catalog import MODELS, get_export
from bench.tables import format_table

HERE = Path(__file__).parent
PEERS = ("onnxruntime", "onnxconverter-common")
MB = 10**6
MAX_GROWTH = 1.5


@dataclass(frozen=True)
class Case:
    title: str
    # Gives the model, which it may write at the path that it is given.
    make: Callable[[Path], Path | None]
    # The peers run only where this is set.
    least_speedup: float | None = None
    # From the size of the model's file.
    most_bytes: Callable[[int], float] | None = None


CASES = {
    "deep": Case("100,000 nodes", lambda path: write_deep(path, 100_000, True), 3),
    "weights": Case(
        "100,000 nodes, 40,000 weights",
        lambda path: write_deep(path, 100_000, False),
        3,
    ),
    "bert": Case(
        "BERT-base",
        lambda path: get_export(MODELS["bert"]).file,
        5,
        lambda size: 1.5 * size + 100 * MB,
    ),
    "million": Case("1,000,000 nodes", lambda path: write_deep(path, 1_000_000, True)),
    "external": Case(
        "5 GB of external data",
        lambda path: write_heavy(path, 5000 * MB),
        most_bytes=lambda size: 1000 * MB,
    ),
}


@dataclass(frozen=True, order=True)
class Cost:
    wall: float
    cpu: float
    peak: float


def make_command(tool: str, model: Path, output: Path) -> list[object]:
    if tool == converters.AMP_OPT:
        return [converters.find_amp_opt(), model, "-o", output]
    python = Path(sys.executable)
    if tool != "onnxruntime":
        python = converters.install_peers("convert-peer", HERE / "requirements.txt")
    script = converters.HERE / "run_peer.py"
    return [python, "-I", script, tool, "f16", model, "", output]


def measure(tool: str, model: Path) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        command = make_command(tool, model, Path(folder, "out.onnx"))
        words = [sys.executable, "-I", "-S", HERE / "launch.py", *command]
        done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    status, *figures = done.stdout.split() or ["1"]
    if status != "0":
        raise cache.BenchError(f"{tool} failed on {model}: {done.stderr[-2000:]}")
    return Cost(*map(float, figures))


def find_misses(case: Case, size: int, costs: dict[str, Cost]) -> list[str]:
    ours, missed = costs[converters.AMP_OPT], []
    least = case.least_speedup
    if least and min(costs[peer].wall for peer in PEERS) < least * ours.wall:
        missed.append(f"{least} times the faster peer's speed")
    if case.most_bytes and ours.peak >= (most := case.most_bytes(size)):
        missed.append(f"a peak under {most / MB:.0f} MB")
    return [f"{case.title}: {each}" for each in missed]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", action="append", choices=CASES, help="default: all")
    parser.add_argument("--runs", type=int, default=3, help="the fastest one counts")


def run(options: argparse.Namespace) -> int:
    """Print the table, and return 3 if a figure misses its bound."""
    rows, missed, walls = [], [], {}
    for name in options.model or CASES:
        case = CASES[name]
        print(f"bench: {case.title}", file=sys.stderr, flush=True)
        tools = [converters.AMP_OPT, *(PEERS if case.least_speedup else ())]
        with tempfile.TemporaryDirectory() as folder:
            model = case.make(Path(folder, "in.onnx")) or Path(folder, "in.onnx")
            # They take turns, so that a slow spell of the machine hits all.
            rounds = [[measure(t, model) for t in tools] for _ in range(options.runs)]
            costs = dict(zip(tools, map(min, zip(*rounds, strict=True)), strict=True))
            missed += find_misses(case, model.stat().st_size, costs)
        walls[name] = costs[converters.AMP_OPT].wall
        for tool, cost in costs.items():
            times = [f"{cost.wall:.2f}", f"{cost.cpu:.2f}"]
            ratio = f"{cost.wall / walls[name]:.1f}"
            rows.append([case.title, tool, *times, f"{cost.peak / MB:.0f}", ratio])
    header = ["Model", "Converter", "Wall, s", "CPU, s", "Peak, MB", "Time over ours"]
    print(format_table(header, rows))
    if {"deep", "million"} <= walls.keys():
        growth = walls["million"] / walls["deep"] / 10
        print(f"\nA node of a million takes {growth:.2f} times one of 100,000.")
        if growth > MAX_GROWTH:
            missed.append(f"a time per node within {MAX_GROWTH} times")
    for miss in missed:
        print(f"bench: missed: {miss}", file=sys.stderr)
    return 3 if missed else 0
