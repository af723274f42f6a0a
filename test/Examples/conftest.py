"""Builds the folders in examples/ as outside projects, against an installed package."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def succeed(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installed package, moved afterwards, so that it cannot lean on its place."""
    folder = tmp_path_factory.mktemp("package")
    succeed("cmake", "--install", os.environ["AMP_BUILD_DIR"], "--prefix", folder / "a")
    return (folder / "a").rename(folder / "prefix")


@pytest.fixture(scope="session")
def build_example(prefix, tmp_path_factory):
    """Gives the build folder of a copy of examples/NAME, configured with `options`."""
    toolchain = os.environ["AMP_TOOLCHAIN"]

    def build(name, *options):
        folder = tmp_path_factory.mktemp(name)
        shutil.copytree(ROOT / "examples" / name, folder / "source")
        succeed(
            *("cmake", "-S", folder / "source", "-B", folder / "build", "-GNinja"),
            f"-DCMAKE_PREFIX_PATH={prefix};{toolchain}",
            f"-DCMAKE_C_COMPILER={toolchain}/bin/clang",
            f"-DCMAKE_CXX_COMPILER={toolchain}/bin/clang++",
            *options,
        )
        succeed("cmake", "--build", folder / "build")
        return folder / "build"

    return build
