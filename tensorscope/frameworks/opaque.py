"""The stand-in for a value that a rehearsal cannot have."""

from __future__ import annotations

from typing import Any, NoReturn

from tensorscope.frameworks.adapter import Unknowable


class Opaque:
    """Remembers at most a class. Library code that touches it stops with Unknowable."""

    __slots__ = ("is_class", "kind")

    def __init__(self, kind: type | None = None, is_class: bool = False) -> None:
        self.kind, self.is_class = kind, is_class

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Unknowable

    __getattr__ = __call__ = __bool__ = __len__ = __iter__ = __next__ = __getitem__ = __setitem__ = _refuse
    __delitem__ = __neg__ = __matmul__ = __rmatmul__ = _refuse
    __contains__ = __index__ = __float__ = __format__ = __str__ = __lt__ = __gt__ = __le__ = __ge__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse


UNKNOWN = Opaque()


def is_opaque(value: object) -> bool:
    return type(value) is Opaque


def holds_opaque(value: Any, depth: int = 3) -> bool:
    if type(value) in (list, tuple) and depth:
        return any(holds_opaque(member, depth - 1) for member in value[:1000])
    return holds_opaque(list(value.values()), depth) if type(value) is dict else is_opaque(value)
