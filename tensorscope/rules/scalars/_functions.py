"""The element-wise functions that every array library has under the same names."""

from __future__ import annotations

from tensorscope.scene import Operand
from tensorscope.source.edits import NUMPY, TORCH, module

_MODULES = {"torch": TORCH, "jax": module("jax.numpy"), "tensorflow": module("tensorflow.experimental.numpy")}


def function(operand: Operand, name: str) -> str:
    """`torch.where` for a torch tensor, `np.where` for an array."""
    return f"{_MODULES.get(operand.framework, NUMPY)}.{name}"
