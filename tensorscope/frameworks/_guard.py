"""Keeping the faults of another package's adapter out of the reports about other libraries."""

from __future__ import annotations

import copy
import functools
import types
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from tensorscope.faults import contained
from tensorscope.frameworks.adapter import Adapter, Meter


def guarded(adapter: Adapter) -> Adapter:
    """The same adapter, except that a method that fails answers as `Adapter` does: with "not mine"."""
    guard = copy.copy(adapter)
    for name, default in vars(Adapter).items():
        if type(default) is types.FunctionType and not name.startswith("_"):
            vars(guard)[name] = functools.partial(_answer, getattr(adapter, name), types.MethodType(default, guard))
    vars(guard)["isolate"] = functools.partial(_isolate, adapter.isolate)
    return guard


def _answer(method: Callable[..., Any], default: Callable[..., Any], *arguments: Any) -> Any:
    with contained("an adapter from a plug-in"):
        answer = method(*arguments)
        return iter(list(answer)) if isinstance(answer, types.GeneratorType) else answer
    return default(*arguments)


@contextmanager
def _isolate(isolate: Callable[[Meter], AbstractContextManager[object]], meter: Meter) -> Iterator[None]:
    stack = ExitStack()
    with contained("an adapter from a plug-in"):
        stack.enter_context(isolate(meter))
    try:
        yield
    finally:
        with contained("an adapter from a plug-in"):
            stack.close()
