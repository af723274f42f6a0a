"""Titled tables, and the verdicts that close each benchmark."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bench.tables import format_table


@dataclass(frozen=True)
class Verdict:
    limit: str
    holds: bool
    found: str


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Print nothing if there are no rows."""
    if body := list(rows):
        print(f"\n### {title}\n\n{format_table(header, body)}")


def conclude(verdicts: list[Verdict]) -> int:
    """Print the verdicts, and return the exit status: 3 if a limit is missed."""
    rows = [(v.limit, v.found, "holds" if v.holds else "MISSED") for v in verdicts]
    print_table("Limits", ["Limit", "Found", "Verdict"], rows)
    return 0 if all(verdict.holds for verdict in verdicts) else 3
