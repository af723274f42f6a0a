"""The versions of the frameworks that are tested, and what is said of any other."""

import contextlib
import functools
import importlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ._errors import VersionError
from ._logging import logger


def release(version: str) -> tuple[int, ...]:
    """Turn "2.10.0+cu128" into (2, 10)."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


@dataclass(frozen=True)
class Framework:
    """A package whose private parts an adapter uses."""

    title: str
    module: str
    oldest: str
    newest: str

    def _line(self, finding: str) -> str:
        span = " to ".join(dict.fromkeys([self.oldest, self.newest]))
        return f"{finding}; amp_opt supports {self.title} {span}"

    def version(self) -> str:
        """Import the framework, and return its version."""
        package = None
        try:
            package = importlib.import_module(self.module)
        except ModuleNotFoundError as error:
            if error.name != self.module:
                raise
        # Any folder of that name can be imported.
        if package is None or not hasattr(package, "__version__"):
            line = self._line(f"{self.title} is not installed")
            raise ModuleNotFoundError(line, name=self.module)
        return str(package.__version__)

    def require(self) -> None:
        """Refuse a version that is too old, and say once that a newer is untested."""
        version = self.version()
        if release(version) < release(self.oldest):
            raise VersionError(self._line(f"{self.title} {version} is too old"))
        if release(version) > release(self.newest):
            _warn_once(self._line(f"{self.title} {version} is untested"))

    def lacks(self, part: str) -> VersionError:
        """Return the error for a private part that is not where it was."""
        found = f"{self.title} {self.version()}"
        return VersionError(self._line(f"{found} lacks a part that is needed: {part}"))

    @contextlib.contextmanager
    def reaching_in(self) -> Iterator[None]:
        """Look up private parts, of which any may have moved."""
        self.require()
        try:
            yield
        except VersionError:
            raise
        except (ImportError, AttributeError) as error:
            # Without the path that follows "cannot import name".
            raise self.lacks(re.split(r" \(|\n", str(error))[0]) from None


@functools.cache
def _warn_once(line: str) -> None:
    logger.warning("amp_opt: %s", line)


PYTORCH = Framework("PyTorch", "torch", "2.10", "2.16")
TENSORFLOW = Framework("TensorFlow", "tensorflow", "2.15", "2.22")
# Keras 2 came with TensorFlow until 2.15, and has been tf-keras since.
KERAS_2 = Framework("Keras", "keras", "2.15", "2.15")
TF_KERAS = Framework("tf-keras", "tf_keras", "2.15", "2.22")
KERAS_3 = Framework("Keras", "keras", "3.8", "3.16")
