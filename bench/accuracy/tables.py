"""Prints the results as Markdown."""

import math
import statistics
from collections.abc import Sequence
from importlib.metadata import version

from bench.accuracy.converters import AMP_OPT, CONVERTERS, get_version
from bench.accuracy.suite import MAX_ERROR, Row, get_recommended
from bench.tables import format_table

SEARCHES = ("search", "tight-search")


def format_error(error: float) -> str:
    if not math.isfinite(error):
        return "**inf or NaN**"
    text = f"{error:.1e}".replace("e-0", "e-").replace("e+0", "e")
    return f"**{text}**" if error > MAX_ERROR else text


def format_figures(row: Row) -> list[str]:
    if not row.score:
        return [f"**{str(row.failure).partition(';')[0]}**", "", "", ""]
    # Rounded down, so that a miss cannot read as a pass.
    share = math.floor(row.score.low_share * 1000) / 10
    return [
        format_error(row.score.error),
        f"{share:.1f}%",
        str(row.score.casts),
        f"{row.bytes_ratio:.2f}",
    ]


def format_loading(row: Row) -> str:
    return "yes" if row.score and not row.score.refusal else "no"


def select_recommended(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.converter.name == get_recommended(row.model)]


def average_bytes(rows: Sequence[Row]) -> float:
    return statistics.geometric_mean(r.bytes_ratio for r in rows if r.bytes_ratio)


def format_summary(rows: Sequence[Row]) -> str:
    groups = {"amp-opt, with `--calibrate` for flan-t5": select_recommended(rows)}
    for name in ("amp-opt", "lists-only", "onnxruntime", "onnxconverter", "autocast"):
        title = CONVERTERS[name].title + (", no data" if name == "amp-opt" else "")
        groups[title] = [row for row in rows if row.converter.name == name]
    lines = []
    for title, group in groups.items():
        scores = [row.score for row in group if row.score]
        close = sum(score.error <= MAX_ERROR for score in scores)
        loading = sum(not score.refusal for score in scores)
        share = f"{statistics.mean(s.low_share for s in scores):.1%}" if scores else ""
        mean = f"{average_bytes(group):.3f}" if scores else ""
        if group:
            counts = [f"{n} of {len(group)}" for n in (len(scores), loading, close)]
            lines.append([title, *counts, share, mean])
    header = ["Converter", "Valid", "Loads", "Within 1e-2", "FLOPs low, mean"]
    return format_table([*header, "Bytes, geometric mean"], lines)


def format_problems(rows: Sequence[Row]) -> str:
    lines = []
    for row in rows:
        problem = row.failure or (row.score and row.score.refusal)
        if problem:
            text = problem.replace("`", "'")
            text = text if len(text) <= 220 else f"{text[:220]}..."
            lines.append([row.model.title, row.converter.title, f"`{text}`"])
    return format_table(["Model", "Converter", "Message"], lines) if lines else "None."


def format_versions(rows: Sequence[Row]) -> str:
    packages = ["torch", "transformers", "timm", "onnx", "onnxruntime"]
    versions = {package: version(package) for package in packages}
    peers = sorted({row.converter.tool for row in rows} - {AMP_OPT})
    versions |= {peer: get_version(peer) for peer in peers}
    return ", ".join(f"{name} {number}" for name, number in versions.items()) + "."


def format_results(rows: Sequence[Row]) -> str:
    plain = [row for row in rows if row.converter.name not in SEARCHES]
    searches = [row for row in rows if row.converter.name in SEARCHES]
    figures = ["Error", "FLOPs low", "Casts", "Bytes"]
    sections = {}
    if plain:
        sections["Summary"] = format_summary(plain)
        sections["By model"] = format_table(
            ["Model", "Converter", *figures, "Loads"],
            (
                [
                    r.model.title,
                    r.converter.title,
                    *format_figures(r),
                    format_loading(r),
                ]
                for r in plain
            ),
        )
    if searches:
        sections["Search to a tolerance"] = format_table(
            ["Model", "`--tolerance`", "Runs", *figures],
            (
                [r.model.title, r.converter.title, r.runs or "", *format_figures(r)]
                for r in searches
            ),
        )
    sections["Failures"] = format_problems(rows)
    sections["Versions"] = format_versions(rows)
    return "\n\n".join(f"## {title}\n\n{body}" for title, body in sections.items())
