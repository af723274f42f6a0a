"""Mixed precision for PyTorch: a `torch.compile` backend, and the shape check.

See docs/pytorch-training.md.
"""
