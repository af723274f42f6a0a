"""Feeds a decoder its own cache."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bench.arrays import Arrays

STEPS = 32


def decode(
    run: Callable[[Arrays], Arrays], first: Arrays, tokens: Sequence[int] | None = None
) -> Iterator[tuple[Arrays, Arrays]]:
    """Yield the inputs and outputs of the prompt, and then of each of STEPS tokens.

    These are the likeliest unless they are given. Each `present` output becomes the
    next `past` input.
    """
    feeds = first
    for step in range(STEPS + 1):
        outputs = run(feeds)
        yield feeds, outputs
        token = outputs["logits"][0, -1].argmax() if tokens is None else tokens[step]
        cache = {
            name.replace("present", "past"): array
            for name, array in outputs.items()
            if name.startswith("present")
        }
        feeds = feeds | cache | {"input_ids": np.array([[token]], np.int64)}
        feeds["position_ids"] = feeds["position_ids"][:, -1:] + 1
