"""Markdown tables."""

from collections.abc import Iterable, Sequence


def format_row(cells: Iterable[object]) -> str:
    escaped = (str(cell).replace("|", "\\|") for cell in cells)
    return f"| {' | '.join(escaped)} |"


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]] = ()) -> str:
    return "\n".join(map(format_row, [header, ["---"] * len(header), *rows]))
