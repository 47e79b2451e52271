"""Reading NumPy arrays, and the tensors of any other adapter through NumPy."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorscope.frameworks import adapter_for, facts_of
from tensorscope.scene import Facts
from tensorscope.scene.steps import Extent, Value

_MOST_CONVERTED = 2**24


def is_number(kind: type) -> bool:
    return issubclass(kind, np.number | np.bool_)


def _as_array(tensor: Any) -> Any:
    if type(tensor) is np.ndarray or is_number(type(tensor)):
        return np.asarray(tensor)
    facts = facts_of(tensor)
    adapter = adapter_for(facts.framework) if facts else None
    # Reading all of a memory map would load the file, and a masked array's hidden values are not its own.
    if facts is None or adapter is None or facts.framework == "numpy" or math.prod(facts.shape) > _MOST_CONVERTED:
        return None
    return adapter.to_numpy(tensor)


class ArrayReader:
    def read(self, tensor: Any) -> Value:
        facts = facts_of(tensor) or Facts("numpy", (), tensor.dtype.name if is_number(type(tensor)) else "object")
        value = Value(facts, self.extent(tensor))
        if type(tensor) is np.ndarray:
            value.storage = id(tensor if tensor.base is None else tensor.base)
        return value

    def extent(self, tensor: Any) -> Extent | None:
        array = _as_array(tensor)
        if array is None or array.dtype.kind not in "biuf" or not array.size:
            return None
        return float(array.min()), float(array.max())

    def keep(self, tensor: Any, value: Value) -> None:
        value.copy = value.array = np.array(_as_array(tensor))

    def is_current(self, tensor: Any, value: Value) -> bool:
        if value.array is not None:
            array = _as_array(tensor)
            return array is not None and np.array_equal(array, value.array, equal_nan=value.has_nan)
        now = self.extent(tensor)
        return now == value.extent or (now is not None and math.isnan(now[0]) and value.has_nan)
