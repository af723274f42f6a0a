"""Holds every #include to the table of folders in docs/architecture.md."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SUPPORT, DIALECT, ANALYSIS = "include/amp/Support/", "lib/Dialect/", "lib/Analysis/"
PASSES, FORMATS, CODEGEN = "passes/", "lib/Formats/", "lib/Codegen/"
RUNTIME, DRIVER, UPSTREAM = "runtime/", "lib/Driver/", "lib/Upstream/"
EACH_FORMAT = [f"{FORMATS}{name}/" for name in ("NumPy", "Onnx", "TensorFlow", "Torch")]
TENSORS = [f"amp/Runtime/{name}.h" for name in ("Status", "StrayFiles", "Tensor")]
IMPORTING = ["MLIR", DIALECT, FORMATS, *TENSORS]
SHAPES = ["amp/Analysis/Shapes.h", "amp/Analysis/NameMatching.h"]
BELOW_DRIVER = [
    DIALECT,
    UPSTREAM,
    ANALYSIS,
    PASSES,
    FORMATS,
    *EACH_FORMAT,
    CODEGEN,
    RUNTIME,
]

# What each folder may include besides itself and SUPPORT: libraries, other folders,
# or single headers. A file goes by the longest folder that holds it.
RULES = {
    SUPPORT: [],
    DIALECT: ["MLIR"],
    ANALYSIS: ["MLIR", DIALECT],
    UPSTREAM: ["MLIR", DIALECT],
    PASSES: ["MLIR", DIALECT, ANALYSIS, UPSTREAM],
    FORMATS: ["MLIR", "protobuf", DIALECT],
    FORMATS + "NumPy/": [FORMATS, *TENSORS],
    FORMATS + "Onnx/": [*IMPORTING, "protobuf", "ONNX"],
    FORMATS + "TensorFlow/": [*IMPORTING, "protobuf", *SHAPES],
    FORMATS + "Torch/": IMPORTING,
    CODEGEN: ["MLIR", DIALECT, RUNTIME],
    RUNTIME: [],
    RUNTIME + "Cpu/": [RUNTIME, "oneDNN"],
    RUNTIME + "Cuda/": [RUNTIME, "CUDA"],
    RUNTIME + "Routines/": [RUNTIME, RUNTIME + "Cpu/", "oneDNN"],
    DRIVER: ["MLIR", *BELOW_DRIVER],
    "tools/": ["MLIR", DRIVER, *BELOW_DRIVER],
}
# The folder that a public header belongs to, unless it is that of its own name.
PUBLIC = {
    "include/amp-c/": "tools/",
    "include/amp/Passes/": PASSES,
    "include/amp/Runtime/": RUNTIME,
    SUPPORT: SUPPORT,
}
LIBRARIES = {
    "MLIR": r"(mlir|llvm)(-c)?/",
    "protobuf": r"(google|absl)/",
    "ONNX": r"onnx/",
    "oneDNN": r"oneapi/|dnnl",
    "CUDA": r"cuda|cublas|cudnn|nvrtc",
}
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"](.+?)[>"]', re.MULTILINE)


def find_folder(path):
    """The folder whose rule a file goes by, or None."""
    for public, folder in PUBLIC.items():
        if path.startswith(public):
            return folder
    if path.startswith("include/amp/"):
        path = path.replace("include/amp/", "lib/", 1)
        # Onnx.h and OnnxBodies.h are Onnx/'s.
        path = next((name for name in EACH_FORMAT if path.startswith(name[:-1])), path)
    return max(filter(path.startswith, RULES), key=len, default=None)


def locate(name, includer):
    """The project's file that an #include names, or None."""
    if name.startswith(("amp/", "amp-c/")):
        return "include/" + name  # It may be generated.
    for folder in Path(includer).parents:
        if (ROOT / folder / name).is_file():
            return os.path.normpath(folder / name)
    return None


def get_library(folder):
    return next(top for top in RULES if folder.startswith(top))


def find_fault(includer, name):
    """Why a file may not include `name`, or None."""
    own = find_folder(includer)
    header = locate(name, includer)
    if not header:
        used = next((key for key, rx in LIBRARIES.items() if re.match(rx, name)), None)
        return f"{own} may not use {used}" if used and used not in RULES[own] else None
    used = find_folder(header)
    if used not in (own, SUPPORT) and not {used, name} & set(RULES[own]):
        return f"{own} may not use {used or header}"
    is_private = not header.startswith("include/")
    if is_private and includer.startswith("include/"):
        return "a public header may not include a private one"
    if is_private and get_library(used) != get_library(own):
        return f"it is private to {used}"
    return None


SOURCES = sorted(
    str(file.relative_to(ROOT))
    for top in ("include", "lib", "passes", "runtime", "tools")
    for file in (ROOT / top).rglob("*")
    if file.suffix in (".c", ".cpp", ".cu", ".h")
)


def test_every_folder_has_a_rule():
    unruled = sorted({str(Path(f).parent) for f in SOURCES if not find_folder(f)})
    assert not unruled, (
        f"say what {', '.join(unruled)} may include: in the table of "
        "docs/architecture.md, and in RULES in test/Tools/test_layers.py"
    )


def test_the_table_names_every_library():
    rows = re.findall(r"^\|[^|]*", (ROOT / "docs/architecture.md").read_text(), re.M)
    for library in sorted(set(map(get_library, RULES))):
        assert any(f"`{library}`" in row for row in rows), library


def test_includes_follow_the_rules():
    assert len(SOURCES) > 300
    faults = [
        f"{file} includes {name}, but {fault}"
        for file in filter(find_folder, SOURCES)
        for name in INCLUDE.findall((ROOT / file).read_text())
        if (fault := find_fault(file, name))
    ]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("includer", "name", "fault"),
    [
        ("runtime/Tensor.cpp", "llvm/ADT/StringRef.h", "may not use MLIR"),
        ("include/amp/Runtime/Plan.h", "amp/Formats/Edits.h", "may not use lib/Form"),
        ("runtime/Cuda/Device.cpp", "Cpu/Task.h", "may not use runtime/Cpu/"),
        ("lib/Formats/Torch/File.cpp", "../Onnx/Model.h", "may not use lib/Formats/O"),
        ("lib/Formats/Torch/File.cpp", "amp/Formats/OnnxOpset.h", "may not use"),
        ("lib/Dialect/Names.cpp", "amp/Analysis/Dim.h", "may not use lib/Analysis/"),
        ("lib/Driver/Job.cpp", "../Codegen/Graph/Editor.h", "private to lib/Codegen/"),
    ],
)
def test_a_wrong_include_is_caught(includer, name, fault):
    assert fault in find_fault(includer, name)
