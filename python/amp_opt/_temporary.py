"""Runs a job on a framework's graph, which is a file only for as long as that."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from ._errors import Error
from ._report import Report


def run_on_file(
    name: str,
    suffix: str,
    write: Callable[[Path], object],
    job: Callable[[Path], Report],
) -> Report:
    """Run `job` on the file that `write` makes, and that messages call `name`."""
    with tempfile.TemporaryDirectory(prefix="amp-opt-") as folder:
        path = Path(folder, f"graph{suffix}")

        def rename(report: Report) -> Report:
            text = report.text.replace(str(path), name)
            return Report(report.json | {"model": name}, text)

        write(path)
        try:
            return rename(job(path))
        except Error as error:
            error.args = (str(error).replace(str(path), name),)
            error.report = error.report and rename(error.report)
            raise
