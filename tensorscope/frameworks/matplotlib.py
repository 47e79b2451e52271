"""Matplotlib. A rehearsal draws nothing: it only tests what each call requires of its data."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorscope.frameworks.adapter import Adapter, Meter, signatures
from tensorscope.frameworks.opaque import Opaque
from tensorscope.introspect import MISSING, class_names

_MOST_AXES = 1024


class _Artist:
    """What a drawing call returns. It accepts any styling."""

    def __getattr__(self, _: str) -> Callable[..., None]:
        return lambda *_, **__: None


def _imshow(X: Any, *_: Any, **__: Any) -> _Artist:
    image = np.asarray(X)
    if image.dtype.kind not in "biuf":
        raise TypeError(f"Image data of dtype {image.dtype} cannot be converted to float")
    if image.ndim != 2 and not (image.ndim == 3 and image.shape[-1] in (1, 3, 4)):
        raise TypeError(f"Invalid shape {image.shape} for image data")
    return _Artist()


def _plot(*arguments: Any, data: Any = None, **_: Any) -> list[_Artist]:
    lines, pending = 0, [] if data is not None else list(arguments)
    while pending:
        count = 2 if len(pending) > 1 and not isinstance(pending[1], str) else 1
        x, y = np.atleast_1d(np.asarray(pending[0])), np.atleast_1d(np.asarray(pending[count - 1]))
        if len(x) != len(y):
            raise ValueError(f"x and y must have same first dimension, but have shapes {x.shape} and {y.shape}")
        if max(x.ndim, y.ndim) > 2:
            raise ValueError(f"x and y can be no greater than 2D, but have shapes {x.shape} and {y.shape}")
        lines += max(x.shape[1:] + y.shape[1:], default=1)
        pending = pending[count + (len(pending) > count and isinstance(pending[count], str)) :]
    return [_Artist() for _ in range(lines or 1)]


def _scatter(x: Any, y: Any, *arguments: Any, **keywords: Any) -> _Artist:
    if np.asarray(x).size != np.asarray(y).size:
        raise ValueError("x and y must be the same size")
    return _reads_arrays(*arguments, **keywords)


def _hist(x: Any, *_: Any, **__: Any) -> tuple[Opaque, Opaque, _Artist]:
    return Opaque(), Opaque(), _reads_arrays(x)


def _reads_arrays(*arguments: Any, **keywords: Any) -> _Artist:
    for value in (*arguments, *keywords.values()):
        for member in value if type(value) in (list, tuple) else [value]:
            np.asarray(member)
    return _Artist()


def _axes(*_: Any, **__: Any) -> Opaque:
    from matplotlib.axes import Axes

    return Opaque(Axes)


def _figure(*_: Any, **__: Any) -> Opaque:
    from matplotlib.figure import Figure

    return Opaque(Figure)


def _grid(shape: tuple[int, ...]) -> NDArray[Any]:
    grid = np.empty(shape, object)
    for place in np.ndindex(shape):
        grid[place] = _axes()
    return grid


def _subplots(nrows: int = 1, ncols: int = 1, *, squeeze: bool = True, **_: Any) -> tuple[Opaque, Any]:
    if nrows * ncols > _MOST_AXES:
        return _figure(), Opaque()
    grid = _grid((nrows, ncols))
    return _figure(), grid.squeeze()[()] if squeeze else grid


_DRAWING: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("imshow", "matshow"), _imshow),
    **dict.fromkeys(("plot", "semilogx", "semilogy", "loglog", "step"), _plot),
    **dict.fromkeys("bar barh fill_between errorbar contour contourf pcolormesh quiver stem".split(), _reads_arrays),
    "scatter": _scatter,
    "hist": _hist,
}


class MatplotlibAdapter(Adapter):
    libraries = ("matplotlib",)
    operations = signatures(
        ("show_image", "imshow matshow", ""),
        ("plot", "plot semilogx semilogy loglog scatter", ""),
    )
    substitutes = {
        "matplotlib.subplots": _subplots,
        "matplotlib.figure": _figure,
        **{f"matplotlib.{name}": _axes for name in ("subplot", "gca", "axes")},
    }
    stand_ins = {
        **{f"matplotlib.{owner}{name}": test for name, test in _DRAWING.items() for owner in ("", "Axes.")},
        **{f"matplotlib.Figure.{name}": _axes for name in ("add_subplot", "add_axes", "gca")},
    }

    def copy(self, value: Any, meter: Meter) -> Any:
        is_grid = type(value) is np.ndarray and value.dtype == object and 0 < value.size <= _MOST_AXES
        if is_grid and all("matplotlib.Axes" in class_names(member) for member in value.flat):
            return _grid(value.shape)
        return MISSING


ADAPTER = MatplotlibAdapter()
