"""Gathers the licences of what is bundled, from the toolchain's packages."""

import json
import shutil
from pathlib import Path
from typing import Any

from bundle import BundleError

# The packages whose code is inside libamp.so.
LINKED = {
    "llvmdev": "LLVM",
    "mlir": "MLIR",
    "nlohmann_json": "JSON for Modern C++",
    "libboost-headers": "Boost's headers",
    "cuda-nvvm-tools": "NVIDIA's libdevice",
}
# Others' code within those, which has its terms at the top of a header.
HEADERS = {"llvmdev": ["llvm/Support/ConvertUTF.h", "llvm/Support/xxhash.h"]}

# Others' code whose package lacks its terms: the file to write, whose it is, and a
# package whose licence has the same terms from those words on.
BORROWED = [
    (
        "llvmdev/regex.txt",
        "LLVM's regular expressions derive from software by Henry Spencer.\n"
        "Copyright 1992, 1993, 1994 Henry Spencer.\n"
        "Copyright 1992, 1993, 1994 The Regents of the University of California.",
        "libedit",
        "Redistribution and use",
    ),
    (
        "libprotobuf/utf8_range.txt",
        "Copyright 2019 Yibo Cai.\nCopyright 2022 Google LLC.",
        "nlohmann_json",
        "Permission is hereby",
    ),
]

PREFACE = """\
This copy of amp-opt includes the software below, as conda-forge builds it. The folder
of each package's name holds its licences. The shared libraries are stripped, and their
names, their symbols' names and the paths within them are changed.

The source of GCC's libraries is the GCC release of that version, from the GNU project,
with the recipe in conda-forge's ctng-compilers-feedstock.

"""

Package = dict[str, Any]


def _list_licences(package: Package, toolchain: Path) -> list[Path]:
    unpacked = Path(package["extracted_package_dir"], "info/licenses")
    files = [file for file in sorted(unpacked.rglob("*")) if file.is_file()]
    files += [
        toolchain / f for f in package["files"] if f.startswith("share/licenses/")
    ]
    if not files:
        raise BundleError(
            f"the licence of {package['name']} is no longer in {unpacked}; "
            f"remove {toolchain}, so that it is created again"
        )
    return files


def write_notices(libraries: list[Path], toolchain: Path, folder: Path) -> None:
    """Write NOTICE, and a folder for each package in `libraries` or libamp.so."""
    toolchain = toolchain.resolve()
    records = (toolchain / "conda-meta").glob("*.json")
    packages = {p["name"]: p for p in (json.loads(r.read_text()) for r in records)}
    owners = {toolchain / f: name for name, p in packages.items() for f in p["files"]}
    contents = {name: [what] for name, what in LINKED.items()}
    for library in libraries:
        if library not in owners:
            raise BundleError(
                f"{library} is not the toolchain's: its terms are unknown"
            )
        contents.setdefault(owners[library], []).append(library.name.split(".so")[0])

    entries = []
    for name, parts in sorted(contents.items()):
        package = packages[name]
        (folder / name).mkdir(parents=True, exist_ok=True)
        files = _list_licences(package, toolchain)
        if "GPL-3.0" in package["license"]:
            # GCC's packages hold only their exception to the GPL.
            files += _list_licences(packages["readline"], toolchain)
        for file in files:
            shutil.copyfile(file, folder / name / file.name)
        for header in HEADERS.get(name, []):
            text = (toolchain / "include" / header).read_text().partition("#ifndef")[0]
            (folder / name / f"{Path(header).stem}.txt").write_text(text)
        title = f"{name} {package['version']}: {package['license']}"
        entries.append(f"{title}\n    {', '.join(sorted(parts))}\n")
    for written, holders, source, start in BORROWED:
        text = _list_licences(packages[source], toolchain)[0].read_text()
        (folder / written).write_text(f"{holders}\n\n{text[text.index(start) :]}")
    (folder / "NOTICE").write_text(PREFACE + "".join(entries))
