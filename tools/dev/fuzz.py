"""Runs the fuzzers for `./dev fuzz`, one after another."""

import argparse
import importlib
import os
import re
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["AMP_BUILD_DIR"])
# Each reader's module of seeds, and how many inputs the seeded run gives it.
READERS = {
    "npz": ("npz", 10000),
    "policy": ("policy", 10000),
    "plan": ("plan", 3000),
    "onnx": ("onnx_models", 4000),
    "tensorflow": ("tensorflow_graphs", 4000),
    "torch": ("pt2_ops", 2000),
}
# A model's few bytes may stand for 1 GiB of constants.
FLAGS = ["-max_len=16384", "-timeout=60", "-rss_limit_mb=6000", "-print_final_stats=1"]
# Leaks are still looked for at the end. After each input, that takes most of the time.
FLAGS += ["-detect_leaks=0", "-reload=0"]
# More mutations in a row than this leave few inputs that get far.
FLAGS += ["-mutate_depth=2"]
LEAST_ACCEPTED = 0.9


@dataclass
class Run:
    """What a fuzzer printed, and the processor time that it took."""

    status: int
    log: str
    seconds: float

    def read(self, pattern: str) -> int:
        """Return the last number that `pattern` finds."""
        return int(re.findall(pattern, self.log)[-1])


def run_fuzzer(reader: str, *arguments: str | Path) -> Run:
    """Run a fuzzer to its end."""

    def count_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = count_seconds()
    # One that finds something leaves its files behind.
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [BUILD / f"test/fuzz/fuzz-{reader}", *FLAGS, *arguments],
            env=os.environ | {"TMPDIR": scratch},
            stderr=subprocess.PIPE,
        )
    log = done.stderr.decode(errors="replace")
    return Run(done.returncode, log, count_seconds() - before)


def save_seeds(seeds: list[object], folder: Path) -> None:
    """Write each seed as a file."""
    pack = importlib.import_module("fuzz_seeds.parts").pack
    folder.mkdir(exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"{number:04}").write_bytes(pack(seed))


def list_seeds(module: str) -> list[object]:
    """Make the sound inputs of one module."""
    return list(importlib.import_module(f"fuzz_seeds.{module}").list_seeds())


def report_finding(reader: str, run: Run) -> bool:
    """Print the log without its lines of progress, and return False."""
    print(re.sub(r"(?m)^(#\d+\t|INFO:|\tNEW_FUNC).*\n", "", run.log))
    print(f"{reader}: FAILED", flush=True)
    return False


def finds_planted_bugs() -> bool:
    """Check that mutation reaches the canary's bugs, and each sanitizer reports."""
    reports = ["heap-buffer-overflow", "signed integer overflow"]
    for seed, report in zip(list_seeds("canary"), reports, strict=True):
        with tempfile.TemporaryDirectory() as folder:
            save_seeds([seed], Path(folder))
            flags = ["-seed=1", "-runs=10000", "-cross_over=0"]
            run = run_fuzzer("canary", *flags, f"-artifact_prefix={folder}/", folder)
        if not run.status or report not in run.log:
            print(f"the planted {report} was not found")
            return report_finding("canary", run)
    print("canary: both planted bugs were found", flush=True)
    return True


def fuzz(reader: str, seconds: int | None, scratch: Path) -> bool:
    """Run the seeds, and then mutations of them. True if nothing is found."""
    module, runs = READERS[reader]
    seeds, sound = scratch / "seeds", list_seeds(module)
    save_seeds(sound, seeds)
    findings = BUILD / "fuzz/findings"
    findings.mkdir(parents=True, exist_ok=True)
    flags = [f"-artifact_prefix={findings}/{reader}-"]
    first = run_fuzzer(reader, *flags, "-runs=0", seeds)
    if first.status:
        return report_finding(reader, first)
    if (accepted := first.read(r"accepted: (\d+)")) < LEAST_ACCEPTED * len(sound):
        print(f"{reader}: FAILED: only {accepted} of {len(sound)} seeds are accepted")
        return False

    # These are not mutated: a model that is just within the limits takes minutes.
    known = importlib.import_module("fuzz_seeds.hostile").list_inputs(reader)
    save_seeds(known, scratch / "hostile")
    if (run := run_fuzzer(reader, *flags, "-runs=0", scratch / "hostile")).status:
        return report_finding(reader, run)
    corpus = (BUILD / "fuzz" if seconds else scratch) / reader
    corpus.mkdir(exist_ok=True)
    flags += [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={runs}"]
    run = run_fuzzer(reader, *flags, corpus, seeds)
    if run.status:
        return report_finding(reader, run)
    inputs, covered = run.read(r"executed_units: (\d+)"), r"cov: (\d+)"
    share = run.read(r"accepted: (\d+)") / inputs
    edges = run.read(r"\((\d+) inline 8-bit")
    print(
        f"{reader}: nothing found in {inputs} inputs and {run.seconds:.0f} CPU seconds;"
        f" {share:.0%} accepted; {run.read(covered)} of {edges} edges covered,"
        f" {first.read(covered)} by the seeds",
        flush=True,
    )
    return True


def main() -> int:
    """Return 1 if anything is found."""
    parser = argparse.ArgumentParser(prog="./dev fuzz")
    parser.add_argument("readers", nargs="*", metavar="READER", help=" ".join(READERS))
    parser.add_argument(
        "--seconds", type=int, help="for each reader (default: a short seeded run)"
    )
    options = parser.parse_args()
    for reader in set(options.readers) - set(READERS):
        parser.error(f"no reader is called '{reader}'; choose from {' '.join(READERS)}")
    if options.seconds is not None and options.seconds < 1:
        parser.error("--seconds must be at least 1")
    readers = options.readers or list(READERS)
    targets = [f"fuzz-{name}" for name in ["canary", *readers]]
    if subprocess.run([ROOT / "dev", "build", *targets]).returncode:
        return 1
    sys.path.insert(0, str(ROOT / "test/Fuzz"))
    verdicts = [finds_planted_bugs()]
    for reader in readers:
        with tempfile.TemporaryDirectory() as scratch:
            verdicts.append(fuzz(reader, options.seconds, Path(scratch)))
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
