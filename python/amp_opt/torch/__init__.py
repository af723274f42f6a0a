"""Mixed precision for PyTorch: a `torch.compile` backend, and the shape check.

See docs/pytorch.md.
"""

from amp_opt import _versions

with _versions.PYTORCH.reaching_in():
    from amp_opt.torch import _backend, _internals
    from amp_opt.torch._check import check
    from amp_opt.torch._module import mixed_precision
    from amp_opt.torch._summary import reports

__all__ = ["check", "mixed_precision", "reports"]

# An installed package has an entry point, but a copy of the folder does not.
_internals.register_unless_known("amp_opt", _backend.compile_graph)
