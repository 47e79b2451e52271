"""Reading TensorFlow's tensors: eager, symbolic, ragged and sparse ones, variables and specifications."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from tensorscope.frameworks.adapter import Part
from tensorscope.introspect import is_a, library_name, short_name
from tensorscope.scene import Facts

if TYPE_CHECKING:
    from numpy.typing import NDArray

_KINDS = (tf.Tensor, tf.Variable, tf.RaggedTensor, tf.SparseTensor, tf.TensorSpec)


def is_own(value: Any, kinds: type | tuple[type, ...]) -> bool:
    """A subclass from elsewhere could override what is read."""
    return is_a(value, kinds) and library_name(value) == "tensorflow"


def is_eager(value: Any) -> bool:
    return is_own(value, tf.Tensor) and short_name(value) == "EagerTensor"


def facts(value: Any) -> Facts | None:
    if not is_own(value, _KINDS):
        return None
    sizes = value.shape.as_list() if value.shape.rank is not None else [None]
    shape = tuple(-1 if size is None else size for size in sizes)
    holder = _holder(value)
    held = is_eager(holder) or is_a(holder, tf.Variable)
    device = holder.device.rpartition("device:")[2].lower().removesuffix(":0") if held else None
    nbytes = math.prod(holder.shape) * value.dtype.size if held and value.dtype.is_numeric else None
    return Facts("tensorflow", shape, value.dtype.name, device, nbytes=nbytes)


def to_numpy(value: Any) -> NDArray[Any] | None:
    """A ragged tensor gives its values in one row, as padding would add to the counts."""
    if is_a(value, tf.SparseTensor) or not tf.executing_eagerly():
        return None
    holder = _holder(value)
    tensor = holder.read_value() if is_a(holder, tf.Variable) else holder
    if not is_eager(tensor) or not (tensor.dtype.is_numeric or tensor.dtype.is_bool):
        return None
    array: NDArray[Any] = tensor._numpy()  # `numpy()` would copy
    return array


def parts(value: Any) -> list[Part] | None:
    if is_own(value, tf.data.Dataset):
        return [Part(".element_spec", value.element_spec, "what each element looks like; none was read")]
    if is_own(value, tf.SparseTensor):
        return [Part(".values", value.values, "the stored entries"), Part(".indices", value.indices)]
    if is_own(value, tf.RaggedTensor) and is_eager(value.flat_values):
        return [Part(".row_lengths()", value.row_lengths()), Part(".flat_values", value.flat_values)]
    return None


def _holder(value: Any) -> Any:
    """The dense tensor or variable that stores the values."""
    if is_a(value, tf.RaggedTensor):
        return value.flat_values
    return value.values if is_a(value, tf.SparseTensor) else value
