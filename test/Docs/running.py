"""Runs a page's blocks as a reader would, and compares what they print."""

import contextlib
import io
import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
from manual import ROOT, read_blocks

BUILD = Path(os.environ["AMP_BUILD_DIR"])
# These would change the environment of the tests, or start them again.
UNSAFE = re.compile(
    r"^[^#\n]*?(pip (install|wheel)|\./dev (test|lint|format|fuzz|bench)|\.ci/run)",
    re.MULTILINE,
)


def make_checkout(folder):
    """Give `folder` the look of a built checkout, with its own examples and build."""
    for entry in ROOT.iterdir():
        if entry.is_dir() and not entry.name.startswith((".", "build", "examples")):
            (folder / entry.name).symlink_to(entry)
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "build").mkdir()
    for name in ("bin", "lib", "test"):
        (folder / "build" / name).symlink_to(BUILD / name)
    dev = folder / "dev"
    dev.write_text(f'#!/bin/sh\nexec {shlex.quote(str(ROOT / "dev"))} "$@"\n')
    dev.chmod(0o755)


def find_missing(quotes, printed):
    """Return the first quoted line that was not printed after those before it."""
    lines = iter(printed.splitlines())
    for quote in quotes:
        pattern = ".*".join(map(re.escape, quote.rstrip().split("...")))
        if not any(re.fullmatch(pattern, line.rstrip()) for line in lines):
            return quote
    return None


class Reader:
    """Follows one page, in one folder and with one set of Python variables."""

    def __init__(self, folder):
        make_checkout(folder)
        self.folder = folder
        self.variables = {"__name__": "__main__"}
        self.outcomes = {}

    def run_shell(self, block):
        path = [BUILD / "bin", Path(sys.executable).parent, os.environ["PATH"]]
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", block.code],
            cwd=self.folder,
            env=os.environ | {"PATH": os.pathsep.join(map(str, path))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=900,
        )
        return done.returncode, done.stdout

    def run_python(self, block):
        """Run it in this process, since a framework takes seconds to import."""
        # Diagnostics and AutoGraph read the source from its file.
        file = self.folder / f"block_{block.line}.py"
        file.write_text(block.code)
        printed = io.StringIO()
        # pytest has set up logging, so the package would not print its lines.
        logger, handler = logging.getLogger("amp_opt"), logging.StreamHandler(printed)
        with contextlib.ExitStack() as stack:
            stack.enter_context(contextlib.chdir(self.folder))
            stack.enter_context(contextlib.redirect_stdout(printed))
            stack.enter_context(contextlib.redirect_stderr(printed))
            logger.addHandler(handler)
            stack.callback(logger.removeHandler, handler)
            try:
                exec(compile(block.code, file, "exec"), self.variables)
            except Exception:
                return 1, printed.getvalue() + traceback.format_exc()
        return 0, printed.getvalue()

    def run(self, block):
        if block.language == "python":
            return self.run_python(block)
        if unsafe := UNSAFE.search(block.code):
            return None, f"'{unsafe[1]}' needs <!-- not run: REASON --> before it"
        return self.run_shell(block)

    def check(self, block):
        """Run the page as far as `block`, and judge that one."""
        if block.skip:
            pytest.skip(f"{block}: {block.skip}")
        for each in read_blocks(block.page):
            due = each.line <= block.line and each.needs == block.needs
            if due and not each.skip and each.line not in self.outcomes:
                self.outcomes[each.line] = self.run(each)
        status, printed = self.outcomes[block.line]
        assert status == block.status, f"{block} ended with {status}:\n{printed}"
        missing = find_missing(block.quotes, printed)
        assert not missing, f"{block} did not print\n{missing}\nbut\n{printed}"
