"""Python itself: the pure built-ins, the standard library's pure modules, and progress bars."""

from __future__ import annotations

import builtins
import random
import types
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tensorscope import limits
from tensorscope.frameworks.adapter import Adapter, Meter, TooLarge, signatures
from tensorscope.introspect import is_a, library_name, short_name

_PURE_BUILTINS = frozenset(
    """abs all any bool bytes callable chr classmethod complex dict divmod enumerate filter float format frozenset int
    isinstance issubclass iter len list map max min next object ord pow property range repr reversed round set slice
    sorted staticmethod str sum super tuple zip""".split()
)
_PURE_OWNERS = (list, tuple, dict, set, frozenset, str, bytes, int, float, complex, range, slice, property, object)
_PURE_MODULES = ("math", "collections", "_collections", "statistics", "copy", "re", "abc", "_operator", "string")
_PURE_NAMES = {
    "itertools": ("chain", "from_iterable", "islice", "zip_longest", "accumulate", "pairwise", "batched"),
    "functools": ("partial", "reduce"),
    "_functools": ("partial", "reduce"),
    "time": ("time", "time_ns", "perf_counter", "monotonic"),
    "types": ("SimpleNamespace",),
    "dataclasses": ("dataclass", "field", "asdict", "replace"),
    "random": ("random", "seed", "randint", "randrange", "choice", "choices", "sample", "shuffle", "uniform", "gauss"),
    "contextlib": ("nullcontext",),
    "argparse": ("Namespace",),
    "typing": ("Generic", "NamedTuple"),
}


class _QuietProgress:
    def __init__(self, iterable: Iterable[Any] = (), *_: Any, **__: Any) -> None:
        self.iterable = iterable

    def __iter__(self) -> Iterator[Any]:
        return iter(self.iterable)

    def __len__(self) -> int:
        return len(self.iterable)  # type: ignore[arg-type]

    def __enter__(self) -> _QuietProgress:
        return self

    def __exit__(self, *_: object) -> None:
        return None

    def __getattr__(self, _: str) -> Callable[..., None]:
        return _nothing


def _nothing(*_: Any, **__: Any) -> None:
    return None


def _bounded_range(*bounds: int) -> range:
    numbers = range(*bounds)
    if numbers[limits.COPIED_OBJECTS * 10 :]:
        raise TooLarge
    return numbers


class PythonAdapter(Adapter):
    libraries = ("builtins", *_PURE_MODULES, *_PURE_NAMES, "_random", "tqdm", "tqdm_notebook", "IPython")
    operations = signatures(
        ("to_scalar", "float int bool complex round format range", "input"),
        ("to_scalar", "exp log log2 log10 sqrt sin cos tan tanh floor ceil isnan isinf isfinite fabs", "input"),
        ("length", "len", "input"),
        ("choose", "max min sorted any all", ""),
        ("next", "next", "input"),
    )
    substitutes = {
        "builtins.print": _nothing,
        "builtins.range": _bounded_range,
        "IPython.display": _nothing,
        "time.sleep": _nothing,
        "tqdm.tqdm": _QuietProgress,
        "tqdm.tqdm_asyncio": _QuietProgress,
        "tqdm.tqdm_notebook": _QuietProgress,
        "tqdm.trange": lambda *bounds, **_: _QuietProgress(_bounded_range(*bounds)),
    }

    def allows(self, thing: Any) -> bool:
        library, name = library_name(thing).replace("_random", "random"), short_name(thing)
        if library != "builtins":
            return library in _PURE_MODULES or name in _PURE_NAMES.get(library, ())
        if is_a(thing, type) and issubclass(thing, Exception):
            return True
        if getattr(builtins, name, None) is thing:
            return name in _PURE_BUILTINS
        if type(thing) in (types.MethodDescriptorType, types.WrapperDescriptorType, types.MethodWrapperType):
            return thing.__objclass__ in _PURE_OWNERS
        owner = thing.__self__ if type(thing) is types.BuiltinFunctionType else None
        return is_a(owner, _PURE_OWNERS[:-1]) or any(owner is kind for kind in _PURE_OWNERS)

    @contextmanager
    def isolate(self, meter: Meter) -> Iterator[None]:
        state = random.getstate()
        try:
            yield
        finally:
            random.setstate(state)


ADAPTER = PythonAdapter()
