"""Creates a conda environment with py-rattler, on a machine that has no conda."""

import asyncio
import sys
from pathlib import Path

import rattler
import yaml  # type: ignore[import-untyped,unused-ignore]


async def create(specification: Path, prefix: Path) -> None:
    """Solve the environment file and install it at `prefix`."""
    environment = yaml.safe_load(specification.read_text())
    records = await rattler.solve(
        [name for name in environment["channels"] if name != "nodefaults"],
        environment["dependencies"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Path(sys.argv[2])))
