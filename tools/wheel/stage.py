"""Puts the tools and their libraries into one folder, and the notices in another."""

import os
import sys
from pathlib import Path

from bundle import BundleError, bundle_tools
from notices import write_notices


def stage_tools(root: Path, notices: Path) -> None:
    libraries = bundle_tools(Path(os.environ["AMP_BUILD_DIR"]), root)
    write_notices(libraries, Path(os.environ["AMP_TOOLCHAIN"]), notices)


if __name__ == "__main__":
    try:
        stage_tools(Path(sys.argv[1]), Path(sys.argv[2]))
    except (OSError, BundleError) as error:
        sys.exit(f"amp-opt: {error}")
