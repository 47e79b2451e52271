"""A tensor's values as the statistics see them: read a block at a time, on the device that holds them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Box = tuple[slice, ...]


class Unreadable(Exception):
    """Its text says why a tensor's values were not read."""


class Backend:
    """The few array operations that differ between libraries. This one is NumPy's.

    `xp` is the module for those that are spelt alike: `isnan`, `isinf`, `isfinite` and `count_nonzero`.
    """

    xp: Any = np
    block_size = 128 * 1024  # stays in the processor's cache between passes
    tile_size = 2**20  # a heatmap makes fewer passes, and more calls for each tile

    def real(self, block: Any) -> Any:
        """As numbers that can be ordered quickly. Complex ones become their magnitudes."""
        kind, size = block.dtype.kind, block.dtype.itemsize
        if kind == "c":
            return np.abs(block.astype(np.complex128))
        if kind == "b":
            return block.astype(np.uint8)
        if kind in "iu" or (kind == "f" and size in (4, 8)):
            return block
        return block.astype(np.float32 if size < 4 else np.float64)

    def widened(self, block: Any) -> Any:
        """A copy in the widest float that the device has."""
        return block.astype(np.float64)

    def strides(self, array: Any) -> Sequence[int]:
        return [abs(stride) for stride in array.strides]

    def flat(self, block: Any) -> Any:
        """In any order, so that no copy is needed."""
        return block.ravel("K")

    def to_host(self, block: Any) -> NDArray[Any]:
        return np.asarray(block)

    def first_true(self, flags: Any) -> int:
        return int(flags.argmax())

    def band_extreme(self, tile: Any, starts: NDArray[Any], axis: int, highest: bool) -> Any:
        """The highest or lowest value of each band along one axis of a matrix. NaN wins over all others."""
        pick = np.maximum if highest else np.minimum
        if axis == 1 or tile.size < 500 * len(starts):
            return pick.reduceat(tile, starts, axis)
        # Down the rows, `reduceat` is many times slower than `reduce`, and that is slow on short rows.
        bands = (tile[start:stop] for start, stop in itertools.pairwise([*starts.tolist(), len(tile)]))
        return np.array([pick.reduce(np.asfortranarray(band) if tile.shape[1] < 32 else band) for band in bands])


NUMPY = Backend()


@dataclass(frozen=True)
class Dense:
    """`stored` has size 1 on each axis along which the tensor merely repeats, as an expanded one does.

    `ragged` values have no positions: `stored` is all of them in a row.
    """

    stored: Any
    shape: tuple[int, ...]
    backend: Backend = NUMPY
    remarks: tuple[str, ...] = ()
    ragged: bool = False

    @classmethod
    def of(cls, array: Any, backend: Backend = NUMPY, remarks: Sequence[str] = ()) -> Dense:
        shape, strides = tuple(array.shape), backend.strides(array)
        repeated = [axis for axis, size in enumerate(shape) if size > 1 and strides[axis] == 0 and all(shape)]
        if repeated:
            array = array[tuple(slice(0, 1) if axis in repeated else slice(None) for axis in range(len(shape)))]
        return cls(array, shape, backend, tuple(remarks))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def cost(self) -> int:
        """How many elements one pass reads."""
        return math.prod(self.stored.shape)

    def read(self, box: Box) -> Any:
        return self.backend.real(self.stored[box] if box else self.stored.reshape(1))

    def boxes(self, room: int) -> Iterator[Box]:
        """Blocks of at most `room` elements that cover `stored`, compact in memory and sorted by first corner."""
        shape = tuple(self.stored.shape)
        if not all(shape):
            return iter(())
        strides, cuts = self.backend.strides(self.stored), {}
        for axis in sorted(range(len(shape)), key=lambda axis: (strides[axis], -axis)):
            size, step = shape[axis], max(1, room)
            cuts[axis] = [slice(start, min(size, start + step)) for start in range(0, size, step)]
            room //= size
        return itertools.product(*(cuts[axis] for axis in range(len(shape))))

    @cached_property
    def whole(self) -> NDArray[Any]:
        """All the values on the host. Only for tensors that are known to be small."""
        return np.broadcast_to(self.backend.to_host(self.backend.real(self.stored)), self.shape)


@dataclass(frozen=True)
class Sparse:
    """`coordinates[axis, i]` is where `stored[i]` lies, in row-major order and without repeats. The rest is zero."""

    stored: NDArray[Any]
    shape: tuple[int, ...]
    coordinates: NDArray[Any] = field(repr=False)
    remarks: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def cost(self) -> int:
        return self.stored.size


Values = Dense | Sparse

MAGNITUDES = "complex: these are the magnitudes"


def from_array(array: NDArray[Any] | None, remarks: Sequence[str] = ()) -> Dense:
    if array is None:
        raise Unreadable("values not read")
    # The float and integer types of ml_dtypes, such as bfloat16, are of kind "V".
    if array.dtype.kind not in "biufc" and not array.dtype.type.__module__.startswith("ml_dtypes"):
        raise Unreadable("not numbers")
    return Dense.of(array, NUMPY, [*remarks, MAGNITUDES] if array.dtype.kind == "c" else remarks)
