"""Tapped twins of the notebook's functions.

The functions themselves are never changed, so `torch.compile`, `jit`, pickling and later cells get plain code.
"""

from __future__ import annotations
import __future__

import ast
import inspect
import linecache
import types
import warnings
from collections.abc import Iterator
from typing import Any

from tensorscope.introspect import is_a, is_library_file
from tensorscope.recording.instrument import Instrumenter, Layout

_OUTLIVES_ITS_CALL = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Twins:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._codes: dict[int, tuple[types.CodeType, types.CodeType | None]] = {}

    def of(self, callee: Any) -> Any:
        """What to call in place of `callee`, or None if it has no twin."""
        if type(callee) is types.FunctionType:
            return self._function(callee)
        if type(callee) is types.MethodType:
            function, owner = callee.__func__, callee.__self__
        elif type(callee) is types.BuiltinFunctionType or is_a(callee, type):
            return None
        else:
            function, owner = _call_method(type(callee)), callee
        twin = self._function(function) if type(function) is types.FunctionType else None
        return twin and types.MethodType(twin, owner)

    def _function(self, function: types.FunctionType) -> types.FunctionType | None:
        code = function.__code__
        if is_library_file(code.co_filename):
            return None
        if id(code) not in self._codes:
            self._codes[id(code)] = code, self._tapped(code)
        tapped = self._codes[id(code)][1]
        if tapped is None:
            return None
        twin = types.FunctionType(tapped, function.__globals__, None, function.__defaults__, function.__closure__)
        twin.__kwdefaults__, twin.__qualname__ = function.__kwdefaults__, function.__qualname__
        return twin

    def _tapped(self, code: types.CodeType) -> types.CodeType | None:
        cached = linecache.cache.get(code.co_filename, ())
        if cached[1:2] != (None,) or code.co_flags & _OUTLIVES_ITS_CALL:  # only cells have no modification time
            return None
        flags = (code.co_flags & __future__.annotations.compiler_flag) | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        try:
            with warnings.catch_warnings(action="ignore"):
                for statement in ast.parse("".join(linecache.getlines(code.co_filename))).body:
                    if definition := next((node for node in ast.walk(statement) if _defines(node, code)), None):
                        return self._compile(statement, definition, code, flags)
        except (SyntaxError, RecursionError):
            pass
        return None

    def _compile(self, statement: ast.stmt, definition: Any, code: types.CodeType, flags: int) -> types.CodeType | None:
        def compiled() -> types.CodeType | None:
            whole = compile(ast.Module([statement], []), code.co_filename, "exec", flags, dont_inherit=True)
            same = code.co_qualname, code.co_firstlineno
            return next((part for part in _nested(whole) if (part.co_qualname, part.co_firstlineno) == same), None)

        if compiled() != code:  # another extension has rewritten it
            return None
        definition.body = Instrumenter(self._layout).block(definition.body)
        tapped = compiled()
        return tapped if tapped and tapped.co_freevars == code.co_freevars else None


def _call_method(kind: type) -> Any:
    return next((vars(owner)["__call__"] for owner in kind.__mro__ if "__call__" in vars(owner)), None)


def _defines(node: ast.AST, code: types.CodeType) -> bool:
    if not isinstance(node, ast.FunctionDef) or node.name != code.co_name:
        return False
    return min(part.lineno for part in [node, *node.decorator_list]) == code.co_firstlineno


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _nested(constant)
