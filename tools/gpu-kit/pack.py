"""Packs the tools, the Python package, the back-end suite and the kit's script."""

import argparse
import importlib
import io
import lzma
import os
import shutil
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "wheel"))

from bundle import BundleError
from stage import stage_tools

HERE = Path(__file__).resolve().parent
BACKENDS = HERE.parents[1] / "test" / "Backends"
PACKAGE = HERE.parents[1] / "python" / "amp_opt"
NAME = "amp-gpu-kit"
MAX_BYTES = 50_000_000
CHUNK_BYTES = 32 << 20


def stage(kit: Path) -> None:
    stage_tools(kit, kit / "licenses")
    shutil.copy(HERE / "run.py", kit)
    unused = shutil.ignore_patterns("__pycache__", "tensorflow")
    for package in (HERE / "kit", PACKAGE):
        shutil.copytree(package, kit / package.name, ignore=unused)
    shutil.copy(BACKENDS / "runner.py", kit)
    # Frozen here, so that the GPU machine needs nothing but NumPy to judge them.
    sys.path.insert(0, str(BACKENDS))
    (kit / "cases").mkdir()
    importlib.import_module("cases").write_cases(kit / "cases")


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def compress(kit: Path) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(kit, NAME, filter=without_owner)
    # An .xz file may be a run of streams, which lets every core take a part.
    whole = archive.getbuffer()
    chunks = [whole[i : i + CHUNK_BYTES] for i in range(0, len(whole), CHUNK_BYTES)]
    filters = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": 2}]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return b"".join(pool.map(lambda c: lzma.compress(c, filters=filters), chunks))


def main() -> None:
    build = Path(os.environ["AMP_BUILD_DIR"])
    parser = argparse.ArgumentParser(prog="./dev gpu-kit", description=__doc__)
    parser.add_argument(
        "-o", dest="output", type=Path, default=build / f"{NAME}.tar.xz"
    )
    output: Path = parser.parse_args().output
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
            kit = Path(scratch).resolve() / NAME
            stage(kit)
            packed = compress(kit)
            size = f"{len(packed) / 1e6:.1f} MB"
            if len(packed) > MAX_BYTES:
                sys.exit(f"gpu-kit: {size} is over the {MAX_BYTES // 10**6} MB limit")
            whole = Path(scratch) / "archive"
            whole.write_bytes(packed)
            whole.replace(output)
    except (OSError, BundleError) as error:
        sys.exit(f"gpu-kit: {error}")
    print(f"{output} ({size})")


if __name__ == "__main__":
    main()
