"""Runs the linters for `./dev lint`, and the formatters for `./dev format`."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["AMP_BUILD_DIR"])


def list_files(*selection: str) -> list[str]:
    """List the files that git would commit, of those that `selection` names."""
    command = ["git", "ls-files", "-z", "--others", "--exclude-standard", *selection]
    listing = subprocess.check_output(command, cwd=ROOT, text=True)
    return sorted({name for name in listing.split("\0") if (ROOT / name).is_file()})


def passes(*command: str) -> bool:
    """Run a tool, and show its output if it fails."""
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def read_command(command: str) -> tuple[list[str], list[str]]:
    """Return the flags that parsing needs, and the headers that were precompiled."""
    words = shlex.split(command)
    flags = [word for word in words if word.startswith(("-D", "-I", "-std"))]
    flags += [f"-isystem{b}" for a, b in pairwise(words) if a == "-isystem"]
    headers = [word for word in words if word.endswith("cmake_pch.hxx")]
    # CMake's wrapper would make system headers of ours, which are not checked.
    return flags, [str(ROOT / "cmake/Precompiled.h"), *headers] if headers else []


def check_together(sources: list[str], flags: list[str], headers: list[str]) -> bool:
    """Check sources as one file, since parsing MLIR's headers is most of the work."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unity:
        unity.writelines(f'#include "{ROOT / name}"\n' for name in headers + sources)
        unity.flush()
        command = ["clang-tidy", "--quiet", "--config-file=.clang-tidy", unity.name]
        done = subprocess.run(
            [*command, "--", *flags], cwd=ROOT, capture_output=True, text=True
        )
    # Two files may use one name for different things.
    if "clang-diagnostic-error" in done.stdout and len(sources) > 1:
        halves = sources[: len(sources) // 2], sources[len(sources) // 2 :]
        return all([check_together(half, flags, headers) for half in halves])
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def run_clang_tidy(files: list[str]) -> bool:
    """Check the given sources a library at a time, one process for each core."""
    database = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    groups: dict[str, tuple[list[str], list[str], list[str]]] = {}
    for name in files:
        if command := commands.get(ROOT / name):
            settings = read_command(command)
            folder = Path(name).parent.parts
            depth = {"lib": 2, "runtime": 1}.get(folder[0])
            key = repr((folder[:depth], settings))
            groups.setdefault(key, ([], *settings))[0].append(name)
    jobs = sorted(groups.values(), key=lambda job: -len(job[0]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(lambda job: check_together(*job), jobs)))


def main() -> int:
    """Return 1 if any linter complains."""
    parser = argparse.ArgumentParser(prog="./dev")
    parser.add_argument("action", choices=["lint", "format"])
    parser.add_argument("--all", action="store_true")
    options = parser.parse_args()
    files = list_files("--cached")
    formatted = [name for name in files if name.endswith((".cpp", ".h", ".cu", ".js"))]
    if options.action == "format":
        return int(
            not (passes("clang-format", "-i", *formatted) and passes("ruff", "format"))
        )

    source = [f for f in files if f.endswith(".py") and not f.startswith("test/")]
    changed = files
    if not options.all:
        diff = ["git", "diff", "--name-only", "HEAD"]
        changed = (
            list_files()
            + subprocess.check_output(diff, cwd=ROOT, text=True).splitlines()
        )
    verdicts = {
        "clang-format": passes("clang-format", "--dry-run", "--Werror", *formatted),
        "ruff format": passes("ruff", "format", "--check"),
        "ruff check": passes("ruff", "check"),
        "mypy": passes("mypy", *source),
        "clang-tidy": run_clang_tidy([f for f in formatted if f in changed]),
    }
    for linter, clean in verdicts.items():
        print(f"{linter}: {'clean' if clean else 'FAILED'}")
    return int(not all(verdicts.values()))


if __name__ == "__main__":
    sys.exit(main())
