"""The parts of TensorFlow that a rehearsal may run, and keeping it away from variables and the random state."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context

from tensorscope.frameworks.adapter import Meter, TooLarge, Unknowable
from tensorscope.frameworks.opaque import is_opaque
from tensorscope.frameworks.tensorflow import tensors
from tensorscope.introspect import MISSING, is_a, library_name, module_name, short_name

_PURE_OPERATIONS = """array_ops array_ops_stack math_ops nn_ops nn_impl linalg_ops clip_ops sort_ops special_math_ops
    random_ops stateless_random_ops confusion_matrix embedding_ops sparse_ops image_ops_impl gen_array_ops gen_math_ops
    gen_nn_ops gen_linalg_ops variables resource_variable_ops linalg.linalg_impl ragged.ragged_tensor
    ragged.ragged_factory_ops ragged.ragged_concat_ops"""
_PURE_BASICS = "constant_op dtypes tensor tensor_shape tensor_conversion tensor_util sparse_tensor"
_PURE_MODULES = {
    *(f"tensorflow.python.ops.{name}" for name in _PURE_OPERATIONS.split()),
    *(f"tensorflow.python.framework.{name}" for name in _PURE_BASICS.split()),
}
_PURE_NAMES = {
    "tensorflow.python.framework.ops": {"EagerTensor", "numpy", "get_shape"},
    "tensorflow.python.eager.backprop": {"GradientTape", "gradient", "watch", "jacobian"},
    "tensorflow.python.data.ops.dataset_ops": {"DatasetV2", "from_tensor_slices", "batch", "take", "shuffle"},
}
_VALUES = (tf.DType, tf.TensorShape, tf.TensorSpec)
# AutoGraph would convert the interpreter, and not the code that it interprets.
_traced = functools.partial(tf.function, autograph=False)


def allows(thing: Any) -> bool:
    name, module = short_name(thing), module_name(thing)
    changes_settings = name.startswith(("enable_", "disable_", "set_", "register_"))
    return (module in _PURE_MODULES and not changes_settings) or name in _PURE_NAMES.get(module, ())


def copy(value: Any, meter: Meter) -> Any:
    if library_name(type(value)) != "tensorflow":
        return MISSING
    if short_name(value) == "Function" and not is_opaque(body := meter.admit(value.python_function)):
        return _traced(body, input_signature=value.input_signature)
    facts = tensors.facts(value)
    if is_a(value, _VALUES) or (facts and facts.device and not is_a(value, tf.Variable)):
        return value  # these cannot be changed
    if facts is None:
        raise Unknowable  # a tape or a dataset has state that lives in C
    if facts.device is None:
        return _zeros_for_symbolic(value, meter)
    meter.copy(facts.nbytes or 0)
    return tf.Variable(value.read_value(), trainable=value.trainable)


def _zeros_for_symbolic(tensor: Any, meter: Meter) -> Any:
    """It has no values, so it may enter only a rehearsal that is reported as one of shapes."""
    if not (is_a(tensor, tf.Tensor) and tensor.shape.is_fully_defined()):
        raise Unknowable
    if meter.placement != "meta":
        raise TooLarge
    meter.copy(tensor.shape.num_elements() * tensor.dtype.size)
    return tf.zeros(tensor.shape, tensor.dtype)


@contextmanager
def isolate() -> Iterator[None]:
    """Random kernels are cached by seed and count their draws, so a rehearsal must use seeds of its own."""
    state = vars(context.context())
    before = {name: state.get(name) for name in ("_seed", "_rng")}
    seed = random.SystemRandom().randrange(2**31 - 1)
    state.update(_seed=seed, _rng=random.Random(seed))
    try:
        yield
    finally:
        state.update(before)


SUBSTITUTES: Mapping[str, Callable[..., Any]] = {"tensorflow.function": _traced}
