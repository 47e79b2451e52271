"""One adapter per library, loaded only once the user has imported that library.

`frameworks/<library>.py`, or a package of that name, holds the `ADAPTER` that the import of `<library>` wakes.
Other packages add theirs through the `tensorscope.adapters` entry points.
"""

from __future__ import annotations

import functools
import importlib
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

from tensorscope import plugins
from tensorscope.faults import contained
from tensorscope.frameworks._guard import guarded
from tensorscope.frameworks.adapter import Adapter
from tensorscope.introspect import instance_dict
from tensorscope.scene import Facts

_ASKED_FIRST = ("builtins", "torch", "numpy")
_WOKEN_BY = {"caffe": "numpy"}  # it knows a net by its attributes, so it also serves forks with other names


class _Registry:
    """Keeps adapters in one order, whichever library was imported first."""

    def __init__(self) -> None:
        files = {entry.name: entry.name for entry in pkgutil.iter_modules(__path__) if not entry.name.startswith("_")}
        files["builtins"] = files.pop("python")
        self._loaders: list[tuple[str, Callable[[], object]]] = [
            (_WOKEN_BY.get(library, library), functools.partial(_built_in, files[library]))
            for library in dict.fromkeys([*_ASKED_FIRST, *files])
        ]
        self._loaders += [
            (entry.name, functools.partial(_plugged_in, entry.load)) for entry in plugins.offered(plugins.ADAPTERS)
        ]
        self._loaded: dict[int, Adapter] = {}
        self.waiting = {library for library, _ in self._loaders}
        self.adapters: list[Adapter] = []
        self.by_library: dict[str, Adapter] = {}

    def wake(self) -> None:
        ready = set(filter(_is_imported, self.waiting))
        self.waiting -= ready
        for position, (library, load) in enumerate(self._loaders):
            if library in ready:
                with contained(f"loading the {library} adapter"):
                    self._add(position, load())

    def _add(self, position: int, adapter: object) -> None:
        if isinstance(adapter, Adapter) and adapter not in self.adapters:
            self._loaded[position] = adapter
            self.adapters = [adapter for _, adapter in sorted(self._loaded.items())]
            self.by_library = {library: adapter for adapter in reversed(self.adapters) for library in adapter.libraries}


def _built_in(name: str) -> object:
    """None for the helper modules that lie beside the adapters."""
    return getattr(importlib.import_module(f"{__name__}.{name}"), "ADAPTER", None)


def _plugged_in(load: Callable[[], object]) -> Adapter:
    adapter = load()
    if not isinstance(adapter, Adapter):
        raise TypeError(f"an entry point of {plugins.ADAPTERS} must name an instance of Adapter")
    return guarded(adapter)


def _is_imported(library: str) -> bool:
    """A traced cell asks for adapters in the middle of its imports, when a library is only half there."""
    module = sys.modules.get(library)
    return module is not None and not instance_dict(instance_dict(module).get("__spec__")).get("_initializing")


_registry = functools.cache(_Registry)


def _current() -> _Registry:
    registry = _registry()
    if not sys.modules.keys().isdisjoint(registry.waiting):
        registry.wake()
    return registry


def adapters() -> list[Adapter]:
    """Python's own adapter is always the first. The list must not be changed."""
    return _current().adapters


def adapter_for(library: str) -> Adapter | None:
    """The adapter that speaks for a top-level package."""
    return _current().by_library.get(library)


def facts_of(value: Any) -> Facts | None:
    """None if `value` is not a tensor of any known library."""
    for adapter in adapters():
        if facts := adapter.facts(value):
            return facts
    return None
