"""The flags that several benchmarks take."""

import argparse
from collections.abc import Collection


def add_choices(
    parser: argparse.ArgumentParser, flag: str, names: Collection[str]
) -> None:
    """Add a flag that picks some of `names`, and by default all."""
    parser.add_argument(
        flag,
        nargs="+",
        choices=[*names],
        default=[*names],
        metavar="NAME",
        help=f"some of: {', '.join(names)} (default: all)",
    )
