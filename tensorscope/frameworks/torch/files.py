"""`torch.save` and `torch.load` for a rehearsal: nothing is written, and only plain weights are read."""

from __future__ import annotations

import copy
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch

from tensorscope.frameworks.adapter import Meter, Unknowable
from tensorscope.introspect import library_name

_SAFE_LIBRARIES = ("torch", "numpy", "builtins", "collections", "traceback")
_rehearsal: ContextVar[tuple[Meter, dict[str, Any]]] = ContextVar("rehearsal")


@contextmanager
def kept_in_memory(meter: Meter) -> Iterator[None]:
    token = _rehearsal.set((meter, {}))
    try:
        yield
    finally:
        _rehearsal.reset(token)


def save(obj: Any, f: Any, *_: Any, **__: Any) -> None:
    path, saved = _path(f), _rehearsal.get()[1]
    try:
        saved[path] = copy.deepcopy(obj)
    except RuntimeError:  # results of a computation can be saved, but not deep-copied
        saved[path] = obj


def load(f: Any, map_location: Any = None, *_: Any, **__: Any) -> Any:
    path, (meter, saved) = _path(f), _rehearsal.get()
    if path in saved:
        return saved[path]
    # Loading builds whatever the user has declared safe, which would run their code.
    entries: list[Any] = getattr(torch.serialization, "get_safe_globals", list)()  # since torch 2.4
    declared = (entry[0] if type(entry) is tuple else entry for entry in entries)
    if any(library_name(entry) not in _SAFE_LIBRARIES for entry in declared) or not os.path.isfile(path):
        raise Unknowable
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
        if any(member.filename.endswith("constants.pkl") for member in members):  # TorchScript holds code
            raise Unknowable
        meter.copy(sum(member.file_size for member in members))
        with torch._C.DisableTorchFunction():
            return torch.load(path, map_location if meter.placement == "own" else meter.placement, weights_only=True)
    except Exception as error:
        if "map_location" in str(error):
            raise
        raise Unknowable from None


def _path(file: Any) -> str:
    if not isinstance(file, str | os.PathLike):
        raise Unknowable
    return os.path.abspath(file)
