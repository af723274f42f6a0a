"""The exceptions. A wrong argument is a plain ValueError or TypeError instead."""

from ._report import Report


class Error(Exception):
    """The model or its data is wrong. `str()` gives the whole diagnostic."""

    report: Report | None
    """The failed job's report, where the job got far enough to have one."""

    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(message)
        self.report = report


class ShapeError(Error):
    """Sizes disagree: among the model's ops, or with the inputs given."""


class MissedError(Error):
    """The model converted, but missed a tolerance or `min_low_share`."""


class VersionError(Error, ImportError):
    """A framework is too old for its adapter, or has moved a part that it needs."""
