"""One adapter per library. An adapter is loaded only once the user has imported its library."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from tensorscope.faults import contained
from tensorscope.frameworks.adapter import Adapter
from tensorscope.scene import Facts

_ADAPTER_MODULES = {
    "builtins": "tensorscope.frameworks.python",
    "torch": "tensorscope.frameworks.torch",
    "numpy": "tensorscope.frameworks.numpy",
}

_loaded: dict[str, Adapter | None] = {}


def adapters() -> list[Adapter]:
    for library, path in _ADAPTER_MODULES.items():
        if library not in _loaded and sys.modules.get(library) is not None:
            _loaded[library] = None
            with contained(f"loading the {library} adapter"):
                _loaded[library] = importlib.import_module(path).ADAPTER
    return [adapter for adapter in _loaded.values() if adapter]


def adapter_for(library: str) -> Adapter | None:
    """The adapter that speaks for a top-level package."""
    return next((adapter for adapter in adapters() if library in adapter.libraries), None)


def facts_of(value: Any) -> Facts | None:
    """None if `value` is not a tensor of any known library."""
    return next((facts for adapter in adapters() if (facts := adapter.facts(value))), None)
