"""Writes the metadata that installing the package would: its name and entry points."""

import sys
import tomllib
from pathlib import Path


def main(definition: Path, folder: Path) -> None:
    project = tomllib.loads(definition.read_text())["project"]
    folder.mkdir(exist_ok=True)
    (folder / "PKG-INFO").write_text(
        f"Metadata-Version: 2.1\nName: {project['name']}\n"
        f"Version: {project['version']}\n"
    )
    lines = []
    for group, entries in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {to}" for name, to in entries.items())]
    (folder / "entry_points.txt").write_text("\n".join([*lines, ""]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
