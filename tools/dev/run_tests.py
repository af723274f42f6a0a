"""Runs every test suite for `./dev test`, and adds up their results."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from create_browser import create_browser

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["AMP_BUILD_DIR"])
# A suite of the second tier holds several gigabytes.
MOST_AT_ONCE = 2
# The longer suites stand later, in both tiers.
FIRST_TIER = [
    "test/Bench",
    "test/Docs",
    "test/Graphs",
    "test/Fuzz",
    "test/Upstream",
    "test/CApi",
    "test/Reports",
    "test/Python",
    "test/Tools",
    "test/Examples",
    "test/Shapes",
    "test/Backends",
    "test/Onnx",
]
# Each with the environment that it runs in. "@" names a file that lists tests.
SECOND_TIER = {
    "test/Models": "frameworks",
    "test/Kit": "frameworks",
    "test/Install": "frameworks",
    "test/Races": "toolchain",
    "test/Docs/with_torch.py": "frameworks",
    "test/Docs/with_tensorflow.py": "tensorflow",
    "@test/TensorFlow/oldest.txt": "oldest",
    "@test/Torch/oldest.txt": "oldest",
    "test/TensorFlow/test_import_order.py": "tensorflow",
    "test/TensorFlow/Files": "tensorflow",
    "test/TensorFlow/Training": "tensorflow",
    "test/Torch/Files": "frameworks",
    "test/Torch/Training": "frameworks",
}
SHARING_EXPORTS = ["test/Models", "test/Kit"]


def run_suite(name: str, command: list[str], report_flag: str) -> Counter[str]:
    """Run a suite that writes JUnit XML to the path after `report_flag`."""
    counts: Counter[str] = Counter()
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.xml")
        # The CUDA double explains there every refusal that a test provokes.
        done = subprocess.run(
            [*command, f"{report_flag}{report}"],
            cwd=ROOT,
            capture_output=True,
            # OpenMP's idle threads would spin on the core of the other suite. The
            # user's cache of kernels is left alone.
            env={"OMP_WAIT_POLICY": "passive", "AMP_CACHE_DIR": scratch, **os.environ},
        )
        said = done.stdout + (done.stderr if done.returncode else b"")
        title = f"== {name}, {time.monotonic() - started:.0f} s"
        print(f"{title}\n{said.decode(errors='replace')}", end="", flush=True)
        cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
        for case in cases:
            marks = {child.tag for child in case}
            if marks & {"failure", "error"}:
                counts["failed"] += 1
            else:
                counts["skipped" if "skipped" in marks else "passed"] += 1
    # A suite that crashed, or found nothing to run, has failed too.
    if not counts["failed"] and (done.returncode or not counts.total()):
        print(
            f"{name} ended with status {done.returncode}, after {counts.total()} tests"
        )
        counts["failed"] += 1
    return counts


def run_lane(suites: list[tuple[str, str]]) -> Counter[str]:
    """Run pytest on each folder in turn, with the Python that is given beside it."""
    total: Counter[str] = Counter()
    for python, folder in suites:
        with tempfile.TemporaryDirectory() as scratch:
            command = [python, "-m", "pytest", folder, f"--basetemp={scratch}/tests"]
            total += run_suite(folder, command, "--junitxml=")
    return total


def main() -> int:
    """Return 1 if any test fails."""
    parser = argparse.ArgumentParser(prog="./dev test")
    parser.add_argument("--all", action="store_true", help="add the second tier")
    parser.add_argument("--environments", required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()

    total = run_suite(
        "lit", ["lit", "-sv", "--no-progress-bar", "test"], "--xunit-xml-output="
    )
    for program in sorted((BUILD / "test/unit").iterdir()):
        command = [str(program), "--gtest_brief=1"]
        total += run_suite(program.name, command, "--gtest_output=xml:")
    suites = [(sys.executable, folder) for folder in FIRST_TIER]
    if options.all:
        if not create_browser():
            print("the browser for test/Reports could not be installed", flush=True)
            total["failed"] += 1
        for folder, name in SECOND_TIER.items():
            suites.append((f"{options.environments}/{name}/bin/python", folder))
    # The longest start first. Those that share the exported models take turns.
    lanes = [[suite for suite in suites if suite[1] in SHARING_EXPORTS]]
    lanes += [[suite] for suite in reversed(suites) if suite not in lanes[0]]
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MOST_AT_ONCE)) as pool:
        total = sum(pool.map(run_lane, lanes), total)
    print(", ".join(f"{total[end]} {end}" for end in ("passed", "failed", "skipped")))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
