"""NumPy."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorscope.frameworks.adapter import Adapter, Meter, signatures
from tensorscope.introspect import MISSING, is_a, module_name, short_name
from tensorscope.scene import Facts
from tensorscope.source.edits import IT, NUMPY

_IMPURE_PREFIXES = ("load", "save", "set_", "seterr", "setbuf", "fromfile", "fromregex", "genfromtxt", "open_", "show_")
_IMPURE_NAMES = ("tofile", "dump", "memmap", "info", "DataSource", "as_strided", "flush", "test", "printoptions")
_IMPURE_MODULES = ("numpy.ctypeslib", "numpy.f2py", "numpy.testing", "numpy.distutils", "numpy.lib._npyio_impl")
_INDEX_HELPERS = ("RClass", "CClass", "IndexExpression", "MGridClass", "OGridClass")


class NumpyAdapter(Adapter):
    libraries = ("numpy",)
    operations = signatures(
        ("to_scalar", "item", "input"),
        ("from_sequence", "array asarray", "data"),
        ("stack", "stack", "tensors dim"),
        ("concat", "concatenate vstack hstack column_stack", "tensors dim"),
        ("matmul", "matmul dot", "left right"),
        ("elementwise", "add subtract multiply divide true_divide power maximum minimum", "left right"),
        ("elementwise", "where", "condition left right"),
        ("reshape", "reshape", "input shape"),
    )
    idioms = {
        "add_axis": f"{NUMPY}.expand_dims({IT}, {{axis}})",
        "index": f"{IT}[{{index}}]",
        "drop_axis": f"{IT}.squeeze({{axis}})",
        "flatten": f"{IT}.reshape(-1)",
        "permute": f"{IT}.transpose({{order}})",
        "transpose": f"{IT}.T",
        "swap_axes": f"{IT}.swapaxes({{first}}, {{second}})",
        "cast": f"{IT}.astype({NUMPY}.{{dtype}})",
        "mean": f"{IT}.mean()",
        "sum": f"{IT}.sum()",
        "sum_axis": f"{IT}.sum(axis={{axis}})",
        "argmax": f"{IT}.argmax(axis={{axis}})",
        "item": f"{IT}.item()",
        "stack": f"{NUMPY}.stack({IT})",
        "concat": f"{NUMPY}.concatenate({IT})",
        "sigmoid": f"1 / (1 + {NUMPY}.exp(-{IT}))",
    }

    def facts(self, value: Any) -> Facts | None:
        if not is_a(value, np.ndarray):
            return None
        array = np.asarray(value)
        return Facts("numpy", array.shape, array.dtype.name, "cpu", False, array.flags.c_contiguous, array.nbytes)

    def to_numpy(self, value: Any) -> NDArray[Any] | None:
        array: NDArray[Any] = np.asarray(value)
        return array if array.dtype.kind in "biuf" else None

    def allows(self, thing: Any) -> bool:
        name = short_name(thing)
        impure = name in _IMPURE_NAMES or name.startswith(_IMPURE_PREFIXES)
        return not impure and not module_name(thing).startswith(_IMPURE_MODULES) and not _is_impure_dispatcher(thing)

    def copy(self, value: Any, meter: Meter) -> Any:
        if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            meter.copy(value.nbytes)
            return np.array(value, order="K", subok=False)
        if is_a(value, (np.number, np.bool_, np.str_, np.dtype, np.ufunc)) or short_name(value) in _INDEX_HELPERS:
            return value if module_name(value).startswith("numpy") and not _holds_python(value) else MISSING
        if type(value).__name__ == "_ArrayFunctionDispatcher":
            return MISSING if _is_impure_dispatcher(value) else value
        generators = "numpy.random" in sys.modules and type(value) in (np.random.Generator, np.random.RandomState)
        return copy.deepcopy(value) if generators else MISSING

    @contextmanager
    def isolate(self, meter: Meter) -> Iterator[None]:
        state = np.random.get_state()
        try:
            with np.errstate(all="ignore"):
                yield
        finally:
            np.random.set_state(state)


def _is_impure_dispatcher(thing: Any) -> bool:
    return type(thing).__name__ == "_ArrayFunctionDispatcher" and thing.__name__.startswith(_IMPURE_PREFIXES)


def _holds_python(value: Any) -> bool:
    """`np.frompyfunc` makes a ufunc of the user's function."""
    return is_a(value, np.ufunc) and all("O" in signature for signature in value.types)


ADAPTER = NumpyAdapter()
