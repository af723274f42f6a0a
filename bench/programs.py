"""Runs the programs that the benchmarks measure or ask."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from bench.cache import BenchError


def call(*words: object, cache: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Run a program to its end, with `cache` as the folder of compiled kernels."""
    command = list(map(str, words))
    if not shutil.which(command[0]):
        raise BenchError(f"{command[0]} is not on PATH; run './dev build'")
    done = subprocess.run(
        command,
        env=os.environ | ({"AMP_CACHE_DIR": str(cache)} if cache else {}),
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        said = done.stderr.strip()[-2000:]
        raise BenchError(f"{' '.join(command)} ended with {done.returncode}: {said}")
    return done


def say(progress: str) -> None:
    print(f"bench: {progress}", file=sys.stderr, flush=True)
