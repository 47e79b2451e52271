"""JAX. Inside `jit`, `grad` and `vmap` the user's variables are tracers, which may have a shape and no values."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from tensorscope.frameworks.adapter import Adapter, Meter, TooLarge, Unknowable, signatures
from tensorscope.frameworks.numpy import OPERATIONS, array_idioms
from tensorscope.introspect import MISSING, instance_dict, is_a, library_name, module_name, short_name
from tensorscope.scene import Facts
from tensorscope.source.edits import IT, module

_JAX, _JNP = module("jax"), module("jax.numpy")

_PURE_MODULES = (
    *("jax.numpy", "jax._src.numpy.", "jax._src.nn.", "jax._src.random", "jax._src.lax.", "jax._src.scipy."),
    *("jax._src.ops.", "jax._src.image."),
)
_PURE_NAMES = {
    "jax._src.api": "jit grad value_and_grad vmap jacfwd jacrev hessian jvp vjp device_get block_until_ready".split(),
    "jax._src.array": ("tolist", "__getitem__", "__len__", "__iter__"),
    "jax._src.tree": ("map", "leaves", "flatten", "unflatten", "reduce"),
    "jax._src.tree_util": ("tree_map", "tree_leaves", "tree_flatten", "tree_unflatten", "tree_reduce"),
}
_IMPURE_NAMES = ("load", "fromfile", "printoptions", "set_printoptions", "while_loop")
_COMPILED_FUNCTIONS = ("PjitFunction", "custom_jvp", "ufunc")
_TRANSFORMING_MODULES = ("jax._src.api", "jax._src.traceback_util")
_LONGEST_COMPILED_LOOP = 2_000


def _bounded_fori_loop(lower: Any, upper: Any, *rest: Any, **options: Any) -> Any:
    """No time limit can stop a compiled loop."""
    if type(lower) is not int or type(upper) is not int or upper - lower > _LONGEST_COMPILED_LOOP:
        raise Unknowable
    return jax.lax.fori_loop(lower, upper, *rest, **options)


def _bounded_scan(f: Any, init: Any, xs: Any = None, length: int | None = None, *rest: Any, **options: Any) -> Any:
    steps = [length or 0, *(size for leaf in jax.tree_util.tree_leaves(xs) for size in np.shape(leaf)[:1])]
    if max(steps) > _LONGEST_COMPILED_LOOP:
        raise Unknowable
    return jax.lax.scan(f, init, xs, length, *rest, **options)


class JaxAdapter(Adapter):
    libraries = ("jax", "jaxlib")
    operations = {
        **OPERATIONS,
        **signatures(("along_axis", "softmax log_softmax", "input dim"), ("reduce", "logsumexp", "input dim")),
    }
    idioms = {
        **array_idioms(_JNP),
        # JAX has 32 bits unless told otherwise, and warns of a cast to 64.
        "cast_int64": f"{IT}.astype(int)",
        "cast_float64": f"{IT}.astype(float)",
        "detach": f"{_JAX}.lax.stop_gradient({IT})",
        "sigmoid": f"{_JAX}.nn.sigmoid({IT})",
        "softmax": f"{_JAX}.nn.softmax({IT}, axis={{axis}})",
    }
    substitutes = {"jax.fori_loop": _bounded_fori_loop, "jax.scan": _bounded_scan}

    def facts(self, value: Any) -> Facts | None:
        if not is_a(value, (jax.Array, jax.core.Tracer)):
            return None
        shape = tuple(size if type(size) is int else -1 for size in value.shape)
        array = _concrete(value)
        if array is None:
            return Facts("jax", shape, str(value.dtype), None)
        return Facts("jax", shape, str(value.dtype), min(d.platform for d in array.devices()), nbytes=array.nbytes)

    def to_numpy(self, value: Any) -> NDArray[Any] | None:
        concrete = _concrete(value)
        return None if concrete is None else np.asarray(concrete)

    def allows(self, thing: Any) -> bool:
        name, module = short_name(thing), module_name(thing)
        return name not in _IMPURE_NAMES and (module.startswith(_PURE_MODULES) or name in _PURE_NAMES.get(module, ()))

    def copy(self, value: Any, meter: Meter) -> Any:
        if is_a(value, (jax.Array, jax.core.Tracer)):
            return _copy_array(value, meter)
        if type(value) is types.FunctionType:
            transformed = value.__globals__.get("__name__") in _TRANSFORMING_MODULES and library_name(value) != "jax"
            return _transformed_again(value, meter) if transformed else MISSING
        if library_name(type(value)) not in self.libraries or short_name(type(value)) not in _COMPILED_FUNCTIONS:
            return MISSING
        return value if self.allows(value) else _jitted_again(value, meter)


def _concrete(value: Any) -> Any:
    """The array of numbers behind a value. None for a random key, a deleted array, or a tracer under `jit`."""
    if is_a(value, jax.core.Tracer):
        value = value.to_concrete_value() if hasattr(type(value), "to_concrete_value") else None
    return value if short_name(type(value)) == "ArrayImpl" and not value.is_deleted() else None


def _copy_array(value: Any, meter: Meter) -> Any:
    if short_name(type(value)) == "PRNGKeyArray":
        return value
    if (array := _concrete(value)) is not None:
        meter.copy(array.nbytes)
        return jnp.asarray(np.array(array))  # arrays never change, but a rehearsal could donate or delete one
    if not is_a(value, jax.core.Tracer) or not is_a(value.dtype, np.dtype):
        raise Unknowable
    if meter.placement != "meta":
        raise TooLarge  # asks for a rehearsal on shapes alone, where made-up values are never shown
    meter.copy(value.size * value.dtype.itemsize)
    return jnp.asarray(np.zeros(value.shape, value.dtype))


def _jitted_again(jitted: Any, meter: Meter) -> Any:
    settings = instance_dict(jitted).get("_jit_info")
    if short_name(type(jitted)) != "PjitFunction" or settings is None:
        raise Unknowable
    function = _admitted(instance_dict(jitted).get("__wrapped__"), meter)
    return jax.jit(function, static_argnums=settings.static_argnums, static_argnames=settings.static_argnames)


def _transformed_again(function: types.FunctionType, meter: Meter) -> types.FunctionType:
    """What `grad` or `vmap` returned, closed over the rehearsal's copy of the user's function."""
    held = (cell.cell_contents for cell in function.__closure__ or ())
    cells = tuple(types.CellType(_admitted(part, meter) if callable(part) else part) for part in held)
    rebuilt = types.FunctionType(function.__code__, function.__globals__, function.__name__, None, cells)
    rebuilt.__module__ = function.__module__
    if "__wrapped__" in vars(function):
        vars(rebuilt)["__wrapped__"] = _admitted(vars(function)["__wrapped__"], meter)
    return rebuilt


def _admitted(function: Any, meter: Meter) -> Callable[..., Any]:
    if type(function) is types.FunctionType and function.__globals__.get("__name__") in _TRANSFORMING_MODULES:
        return _transformed_again(function, meter)
    admitted: Callable[..., Any] = meter.admit(function)
    if library_name(type(admitted)) == "tensorscope":  # it cannot be known, and JAX would call that an error
        raise Unknowable
    return admitted


ADAPTER = JaxAdapter()
