"""Teaches tensorscope the standard library's `array.array`, in which raw audio often arrives."""

import array
from typing import Any

import numpy as np

from tensorscope.frameworks.adapter import Adapter, Meter
from tensorscope.introspect import MISSING
from tensorscope.scene import Facts


class ArrayAdapter(Adapter):
    libraries = ("array",)

    def facts(self, value: Any) -> Facts | None:
        # `type(...) is` runs none of the user's code. `isinstance`, or `len` of a subclass, could.
        if type(value) is not array.array or value.typecode in "uw":
            return None
        return Facts("array", (len(value),), np.dtype(value.typecode).name, nbytes=len(value) * value.itemsize)

    def to_numpy(self, value: Any) -> np.ndarray:
        return np.array(value)  # a view would stop the user from appending for as long as it lives

    def copy(self, value: Any, meter: Meter) -> Any:
        if type(value) is not array.array:
            return MISSING
        meter.copy(len(value) * value.itemsize)
        return value[:]


ADAPTER = ArrayAdapter()
