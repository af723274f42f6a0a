"""`./dev bench training`: loss, gradient error and saved bytes, beside autocast's."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--steps", type=int, default=300, help="of each training run")
    parser.add_argument("--dtype", action="append", choices=["f16", "bf16"])
    parser.add_argument("--backend", action="append", choices=["eager", "inductor"])


def run(options: argparse.Namespace) -> int:
    """Print the tables, and return 3 if a figure misses its bound."""
    # The other benchmarks' help does not need PyTorch.
    from bench.training.suite import Suite

    suite = Suite(
        options.steps,
        options.dtype or ["f16", "bf16"],
        options.backend or ["eager", "inductor"],
    )
    return suite.run()
