"""Estimating an operation before it runs: no time limit can stop one huge call."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Shape = tuple[int, ...]

_OPERATIONS_PER_ELEMENT = 20  # reading and writing one takes as long as that many steps of a matrix product
_ONLY_LOOKING = {"size", "dim", "numel", "view", "__len__", "__getitem__", "detach", "shape", "len", "stride"}
_SIZED_BY_ARGUMENTS = {
    *("zeros", "ones", "empty", "full", "rand", "randn", "randint", "normal", "uniform", "random", "randperm"),
    *("new_zeros", "new_ones", "new_empty", "new_full", "integers", "standard_normal", "resize", "resize_"),
    *("expand", "broadcast_to", "linspace", "logspace", "permutation", "choice"),
}
_MULTIPLYING = {"repeat", "tile", "repeat_interleave", "one_hot"}
_MATRIX_PRODUCTS = {"matmul", "__matmul__", "mm", "bmm", "dot", "linear", "cdist", "scaled_dot_product_attention"}
_FACTORISING = {"svd", "inv", "inverse", "pinv", "eig", "eigh", "eigvals", "qr", "solve", "lstsq", "det", "cholesky"}


def estimate(
    name: str, arguments: Sequence[Any], keywords: Mapping[str, Any], shape_of: Callable[[Any], Shape | None]
) -> tuple[int, int]:
    """Roughly how many elements a call makes, and how many arithmetic operations it takes."""
    if name in _ONLY_LOOKING:
        return 0, 0
    given = [*arguments, *keywords.values()]
    shapes = [shape for value in given if (shape := shape_of(value)) is not None]
    largest = max(map(math.prod, shapes), default=0)
    if name in _MATRIX_PRODUCTS and len(shapes) > 1 and shapes[0] and shapes[1]:
        inner = max(shapes[0][-1], 1)
        batch = math.prod(_broadcast([shapes[0][:-2], shapes[1][:-2]]) or ())
        elements = batch * math.prod(shapes[0][-2:-1]) * math.prod(shapes[1][-2:]) // inner
        return elements, elements * inner
    if name.startswith("conv") and len(shapes) > 1 and len(shapes[1]) > 2:
        positions = math.prod(shapes[0]) // max(shapes[1][1], 1)
        return positions * shapes[1][0], positions * math.prod(shapes[1])
    if name in ("lstm", "gru", "rnn_tanh", "rnn_relu", "multi_head_attention_forward") and shapes and shapes[0]:
        weights = sum(math.prod(shape_of(part) or ()) for value in given if type(value) is list for part in value)
        return largest, math.prod(shapes[0][:-1]) * max(weights, 4 * largest)
    if name in _FACTORISING and shapes and shapes[0]:
        return largest, largest * min(shapes[0][-2:]) * 10
    if name == "einsum" and given and type(given[0]) is str:
        return _einsum(given[0], shapes)
    if name in ("outer", "kron"):
        elements = math.prod(map(math.prod, shapes))
    elif name in _SIZED_BY_ARGUMENTS or name in _MULTIPLYING:
        elements = _requested(name, arguments, keywords) * (largest if name in _MULTIPLYING else 1)
    elif name in ("eye", "identity", "arange"):
        elements = _counted(name, [value for value in arguments if type(value) in (int, float)])
    else:
        elements = math.prod(_broadcast(shapes) or ()) if len(shapes) > 1 else 0
    return elements, max(elements, largest) * _OPERATIONS_PER_ELEMENT


def _requested(name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> int:
    named = [keywords[key] for key in ("size", "shape", "num", "steps") if key in keywords]
    listed = [value for value in arguments if issubclass(type(value), tuple | list) and len(value) < 33]
    loose = [value for value in arguments if type(value) is int]
    bounds_first = name in ("randint", "integers", "normal", "uniform", "linspace", "logspace")
    sizes = named[0] if named else listed[0] if listed else loose[2:] if bounds_first else loose
    sizes = sizes if issubclass(type(sizes), tuple | list) else [sizes]
    return math.prod(abs(size) for size in sizes if type(size) is int)


def _counted(name: str, numbers: Sequence[float]) -> int:
    if name != "arange":
        return int(max(numbers, default=0)) ** 2
    start, stop, step = [0, *numbers, 1] if len(numbers) == 1 else [*numbers, 1, 1, 1][:3]
    return int(min(abs((stop - start) / (step or 1)), 2**62))


def _einsum(equation: str, shapes: Sequence[Shape]) -> tuple[int, int]:
    inputs, _, output = equation.replace(" ", "").replace("...", "").partition("->")
    terms = zip(inputs.split(","), shapes, strict=False)
    sizes = {letter: size for term, shape in terms for letter, size in zip(term[::-1], shape[::-1], strict=False)}
    return math.prod(sizes.get(letter, 1) for letter in output), math.prod(sizes.values())


def _broadcast(shapes: Sequence[Shape]) -> Shape | None:
    columns = [set(sizes) - {1} for sizes in itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)]
    return None if any(len(sizes) > 1 for sizes in columns) else tuple(max(sizes, default=1) for sizes in columns)
