"""Caffe. It has no build for current versions of Python, so a net is known by its `blobs` and `params` alone."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator
from typing import Any

from tensorscope.frameworks.adapter import Adapter, Part
from tensorscope.introspect import MISSING, is_a, library_name, stored_attribute


class CaffeAdapter(Adapter):
    libraries = ("caffe",)

    def parts(self, value: Any) -> Iterable[Part] | None:
        blobs, params = _read(value, "blobs"), _read(value, "params")
        if not (is_a(blobs, dict) and is_a(params, dict)):
            return None
        activations = {name: _data(blob) for name, blob in _named(blobs)}
        weights = {name: [_data(blob) for blob in _members(layer)] for name, layer in _named(params)}
        inputs = _members(_read(value, "inputs")) or list(activations)[:1]
        unfilled = [name for name, arrays in weights.items() if arrays and _is_zero(arrays[0])]
        return [*_blobs(activations, inputs, bool(unfilled)), *_parameters(weights, unfilled)]


def _blobs(activations: dict[str, Any], inputs: list[Any], has_unfilled_weights: bool) -> Iterator[Part]:
    has_run = any(not _is_zero(array) for name, array in activations.items() if name not in inputs)
    for name, array in activations.items():
        if not _is_zero(array):
            remark = ""
        elif name in inputs:
            remark = "zero: no input was copied in"
        elif has_run:
            remark = "zero although `forward()` has run"
        else:
            remark = "zero until `forward()` runs" + (" with filled weights" if has_unfilled_weights else "")
        yield Part(f".blobs[{name!r}].data", array, remark, marked=bool(remark) and has_run)


def _parameters(weights: dict[str, list[Any]], unfilled: list[str]) -> Iterator[Part]:
    for name, arrays in weights.items():
        for at, array in enumerate(arrays):
            empty = name in unfilled and at == 0
            remark = "never filled: load a .caffemodel, or give the layer a `weight_filler`" if empty else ""
            usual = at == 1 and _is_zero(array)
            yield Part(f".params[{name!r}][{at}].data", array, "a bias starts at zero" if usual else remark, empty)


def _read(owner: Any, name: str) -> Any:
    """A stored attribute, or a property of Caffe's own. Its native properties have no module of their own."""
    found = inspect.getattr_static(owner, name, MISSING)
    if type(found) is property and "caffe" in (library_name(found.fget), library_name(owner)):
        return found.__get__(owner)
    return stored_attribute(owner, name)


def _named(table: dict[Any, Any]) -> list[tuple[str, Any]]:
    return [(name, member) for name, member in dict.items(table) if type(name) is str]


def _members(vector: Any) -> list[Any]:
    return list(vector) if type(vector) in (list, tuple) or library_name(vector) == "caffe" else []


def _data(blob: Any) -> Any:
    array = _read(blob, "data")
    return array if library_name(array) == "numpy" else None


def _is_zero(array: Any) -> bool:
    return array is not None and not array.any()


ADAPTER = CaffeAdapter()
