"""Lets Inductor's C++ kernels be shared by layers that draw random numbers.

Inductor draws all of a graph's seeds at once, and writes each one's index into the
kernel that reads it. So each dropout costs a run of the C++ compiler. Triton's kernels
take the index as an argument, and need none of this.
"""

import torch
from torch import Tensor, fx

from amp_opt.torch import _internals


def _take_seed(seeds: Tensor, index: int) -> Tensor:
    return seeds[index].clone()


_library = torch.library.Library("amp_opt", "FRAGMENT")
_library.define("take_seed(Tensor seeds, int index) -> Tensor")
_library.impl("take_seed", _take_seed, "CompositeExplicitAutograd")


def separate_seeds(graph: fx.Graph) -> None:
    """Hand each kernel on the CPU its seed as a tensor. The numbers stay the same."""
    for lookup in _internals.seed_lookups(graph):
        if lookup.meta["val"].device.type != "cpu":
            continue
        with graph.inserting_after(lookup):
            taken = graph.call_function(
                torch.ops.amp_opt.take_seed.default, lookup.args
            )
        taken.meta.update(lookup.meta)
        lookup.replace_all_uses_with(taken)
        graph.erase_node(lookup)
