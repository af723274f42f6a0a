"""`./dev bench startup`: how long until a model has run once, cold and cached."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from bench.performance import catalog, contenders
from bench.performance.contenders import OURS, PEER, Trial
from bench.performance.report import Verdict, conclude, print_table
from bench.programs import say

MAX_SECONDS = {"cold": 10, "from the cache": 2}
Seconds = dict[tuple[str, str], float]  # by contender and state


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", choices=catalog.SUBJECTS, default="bert")
    contenders.add_trial_options(parser)


def measure(trial: Trial, rounds: int) -> Seconds:
    times = defaultdict(list)
    for number in range(rounds):
        say(f"round {number + 1}")
        times[PEER, "cold"].append(trial.run(PEER, False, trial.folder)["ready_ms"])
        for name in OURS:
            with tempfile.TemporaryDirectory() as cache:
                for state in MAX_SECONDS:
                    figures = trial.run(name, False, Path(cache))
                    times[name, state].append(figures["wall_ms"])
    return {key: median(each) / 1000 for key, each in times.items()}


def judge(seconds: Seconds) -> list[Verdict]:
    return [
        Verdict(
            f"{name} is ready in under {limit} s {state}",
            seconds[name, state] < limit,
            f"{seconds[name, state]:.2f} s",
        )
        for name in OURS
        for state, limit in MAX_SECONDS.items()
    ]


def run(options: argparse.Namespace) -> int:
    """Print the times, and return 3 if one is beyond its limit."""
    subject = catalog.SUBJECTS[options.model]
    export = catalog.get_subject_export(subject)
    export.file.read_bytes()  # Nobody is to wait for the disk.
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(export.file, Path(scratch, "trial"), options.threads)
        trial.set_inputs(catalog.make_inputs(export, 1))
        seconds = measure(trial, options.rounds)
    print(contenders.describe_machine(options.threads))
    print(
        "\nOurs is the whole amp-run process: it reads the f32 file, converts it for\n"
        "f16, compiles, runs once at batch 1 and saves the outputs. Cold means an\n"
        f"empty AMP_CACHE_DIR. {PEER}'s is its session's creation and first\n"
        "run, without Python's start. The file is in the page cache. Each time is\n"
        f"the median of {options.rounds}."
    )
    rows = [
        (name, *(f"{seconds[name, state]:.2f}" for state in MAX_SECONDS))
        for name in OURS
    ]
    rows.append((PEER, f"{seconds[PEER, 'cold']:.2f}", ""))
    header = ["Run as", "Cold, s", "From the cache, s"]
    print_table(f"Until {subject.title} has run once", header, rows)
    return conclude(judge(seconds) + contenders.judge_outputs([trial.errors]))
