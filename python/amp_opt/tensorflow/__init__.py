"""Mixed precision for TensorFlow's training, and the shape check for Keras models.

See docs/tensorflow.md.
"""

from amp_opt import _versions

with _versions.TENSORFLOW.reaching_in():
    from amp_opt.tensorflow._check import check
    from amp_opt.tensorflow._function import disable, enable, function
    from amp_opt.tensorflow._keras import mixed_precision
    from amp_opt.tensorflow._loss_scale import LossScale, loss_scale
    from amp_opt.tensorflow._summary import reports

__all__ = [
    "LossScale",
    "check",
    "disable",
    "enable",
    "function",
    "loss_scale",
    "mixed_precision",
    "reports",
]
