"""Keeps what is slow to make, for as long as what it was made from is unchanged."""

import ast
import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path


class BenchError(Exception):
    """The benchmark itself cannot go on; the message says what to do."""


def get_root() -> Path:
    """Return the cache's folder, beside the environments of `./dev`."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("AMP_HOME") or caches / "amp-opt") / "bench"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def digest_file(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest_code(*files: Path) -> str:
    """Fingerprint Python sources, but for their layout and comments."""
    return digest(*(ast.dump(ast.parse(file.read_text())) for file in files))


def digest_export(
    subject: object, code: Iterable[Path], packages: Iterable[str]
) -> str:
    """Fingerprint an export by its model, our code and the packages' versions."""
    return digest(subject, digest_code(*code), *map(version, packages))


def provide(folder: Path, key: str, fill: Callable[[Path], None]) -> Path:
    """Return `folder`, emptied and filled anew unless it was filled for this `key`."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    stamp = folder / "key"
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != key:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            stamp.write_text(key)
    return folder
