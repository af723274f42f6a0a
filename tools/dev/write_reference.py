"""Writes docs/reference/ from the dialect's definition and the registered passes."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
COMMAND = "./dev python tools/dev/write_reference.py"
NOTICE = f"<!-- Written by `{COMMAND}`, after `./dev build`. -->"
FAMILIES = {
    "PointwiseOps.td": "Pointwise ops",
    "ReductionOps.td": "Reductions and normalisations",
    "ContractionOps.td": "Contractions and pools",
    "DataOps.td": "Constants and moves",
    "StructureOps.td": "Control flow and foreign nodes",
}
COLUMNS = """\
What is in brackets may be left out, and `...` marks any number. *Types* has a letter
for each operand, then for each result, and the last of each side repeats. Equal letters
share an element type, `T` is the op's precision, `f` must be f32, and `_` keeps its
type. An `amp.signature` overrides them."""

Record = dict[str, Any]


def read_records() -> dict[str, Record]:
    """Return TableGen's records, in the order of their definitions in each file."""
    folders = [ROOT / "include", Path(os.environ["AMP_TOOLCHAIN"], "include")]
    command = ["llvm-tblgen", "--dump-json", *(f"-I{folder}" for folder in folders)]
    dump = subprocess.check_output([*command, ROOT / "include/amp/Dialect/Ops.td"])
    named = [item for item in json.loads(dump).items() if not item[0].startswith("!")]
    return dict(sorted(named, key=lambda item: locate(item[1])))


def locate(record: Record) -> tuple[str, int]:
    """Return the file and the line of a record's definition."""
    file, line = record["!locs"][0].rsplit(":", 1)
    return file, int(line)


def describe(record: Record) -> str:
    """Join the summary and the description on one line."""
    summary = record["summary"].rstrip(".") + "." if record["summary"] else ""
    return " ".join(f"{summary} {record['description']}".split())


def make_table(header: list[str], rows: list[list[str]]) -> str:
    """Return a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |"
        for line in lines
    )


def describe_op(op: Record, records: dict[str, Record]) -> list[str]:
    """Return an op's row."""
    members = op["extraClassDeclaration"] or ""
    operands, attributes = [], []
    for constraint, name in op["arguments"]["args"]:
        kind = records[constraint["def"]]
        if "Attr" in kind["!superclasses"]:
            default = re.sub(r"(?<=\d)f$", "", kind["defaultValue"] or "")
            if default and "UnitAttr" not in kind["!name"]:
                name += f" = {default}"
            elif default or kind["isOptional"]:
                name = f"[{name}]"
            attributes.append(f"`{name}`")
        elif kind["!name"] == "Amp_Optional":
            optional = re.findall(r"mlir::Value get(\w+)\(\)", members)
            operands += [f"[{each.lower()}]" for each in optional]
        else:
            operands.append(name + "..." * ("Variadic" in kind["!superclasses"]))
    types = re.findall(r'getSignatureGroups\(\*this, "(.*?)"', members)
    return [
        f"`amp.{op['opName']}`",
        ", ".join(operands),
        ", ".join(attributes),
        "".join(f"`{letters}`" for letters in types),
        describe(op),
    ]


def write_dialect() -> str:
    """Return the page of ops, types and attributes."""
    records = read_records()

    def select(base: str) -> list[Record]:
        return [each for each in records.values() if base in each["!superclasses"]]

    parts = ["# The amp dialect", NOTICE, describe(records["Amp_Dialect"]), COLUMNS]
    families: dict[str, list[list[str]]] = {title: [] for title in FAMILIES.values()}
    for op in select("Op"):
        families[FAMILIES[locate(op)[0]]].append(describe_op(op, records))
    for title, rows in families.items():
        header = ["Op", "Operands", "Attributes", "Types", "Notes"]
        parts += [f"## {title}", make_table(header, rows)]
    rows = [
        [f"`{sigil}amp.{record['mnemonic']}`", describe(record)]
        for sigil, base in (("!", "TypeDef"), ("#", "AttrDef"))
        for record in select(base)
    ]
    parts += ["## Types and attributes", make_table(["Name", "Meaning"], rows)]
    return "\n\n".join(parts) + "\n"


def write_passes() -> str:
    """Return the page of the project's own passes and pipelines."""
    listing = subprocess.check_output(["amp-opt", "--help-hidden"], text=True)
    parts = [
        "# Passes",
        NOTICE,
        "Give options as `--amp-paint='dtype=bf16 deny=Gemm,Conv'`. The `amp-print`\n"
        "passes are in `amp-opt` alone, and the others also in the\n"
        "[library and the plugin](../embedding-mlir.md).",
    ]
    for name, summary, options in re.findall(
        r"(?m)^ {6}--((?:amp|auto)-\S+) +- +(.*)\n((?: {8}--.*\n)*)", listing
    ):
        parts += [f"## `--{name}`", f"{summary}."]
        if rows := re.findall(r"--(\S+) +- +(.*)", options):
            cells = [[f"`{option}`", meaning] for option, meaning in rows]
            parts.append(make_table(["Option", "Meaning"], cells))
    return "\n\n".join(parts) + "\n"


PAGES = {"dialect.md": write_dialect, "passes.md": write_passes}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (ROOT / "docs/reference" / page).write_text(write())
