"""The back-end suite, which the build froze together with its expected values."""

import os
from concurrent.futures import ThreadPoolExecutor, as_completed

from runner import run_case

from kit.context import REPLAY, ROOT, Context, KitError

# Each process spends most of its time loading the libraries and compiling.
MAX_PROCESSES = 8


def run(context: Context, mode: str) -> None:
    cases = sorted(path for path in (ROOT / "cases").iterdir() if path.is_dir())
    if not cases:
        raise KitError("the kit holds no cases")
    amp_run = context.tool("amp-run")
    arguments = context.amp_run_args + (REPLAY if mode == "replay" else [])
    with ThreadPoolExecutor(min(MAX_PROCESSES, len(os.sched_getaffinity(0)))) as pool:
        runs = {pool.submit(run_case, amp_run, case, arguments): case for case in cases}
        for done in as_completed(runs):
            crash = done.exception()
            error = repr(crash) if crash else done.result()
            context.results.record(runs[done].name, error, quiet=True)
    failed = context.results.failures
    verdict = f"{failed} of {len(cases)} cases failed" if failed else None
    context.results.record("total", verdict, passed=len(cases) - failed)
