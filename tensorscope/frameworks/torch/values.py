"""A torch tensor's values, whatever its layout, type and device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tensorscope.frameworks.torch.tensors import nested_members, plain
from tensorscope.values.source import MAGNITUDES, Backend, Dense, Sparse, Unreadable, Values, from_array
from tensorscope.wording import counted

_CONVERTED_WHOLE = 2**23
"""Sparse, nested and quantized values cannot be read through a view, so they are copied."""

_ORDERED = (torch.float32, torch.float64, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def _real(block: torch.Tensor) -> torch.Tensor:
    if block.is_complex():
        return block.to(torch.complex64 if block.is_mps else torch.complex128).abs()
    if block.dtype in _ORDERED:
        return block.resolve_neg()
    return block.float() if block.dtype.itemsize < 4 or block.is_mps else block.double()


class _Converting(Backend):
    """For the types that NumPy lacks, such as bfloat16 and float8."""

    def real(self, block: Any) -> Any:
        return _real(block).numpy(force=True)

    def strides(self, array: Any) -> Sequence[int]:
        return tuple(array.stride())


class OnDevice(Backend):
    """Only counts, a sample and the reduced grid leave the device."""

    xp = torch
    block_size = tile_size = 2**21

    def real(self, block: Any) -> Any:
        return _real(block)

    def widened(self, block: Any) -> Any:
        return block.to(torch.float32 if block.is_mps else torch.float64, copy=True)

    def strides(self, array: Any) -> Sequence[int]:
        return tuple(array.stride())

    def flat(self, block: Any) -> Any:
        return block.reshape(-1)

    def to_host(self, block: Any) -> NDArray[Any]:
        return np.asarray(block.cpu().numpy())

    def first_true(self, flags: Any) -> int:
        return int(flags.to(torch.uint8).argmax())

    def band_extreme(self, tile: Any, starts: NDArray[Any], axis: int, highest: bool) -> Any:
        pick = torch.amax if highest else torch.amin
        bands = tile.tensor_split(starts[1:].tolist(), axis)
        return torch.stack([pick(band, axis) for band in bands], axis)


def values(tensor: torch.Tensor) -> Values:
    with torch._C.DisableTorchFunction():
        try:
            members = nested_members(tensor)
            return _values(plain(tensor)) if members is None else _nested(members)
        except (RuntimeError, TypeError) as error:
            raise Unreadable("values not read: torch cannot give them") from error


def _values(tensor: torch.Tensor | None) -> Values:
    if tensor is None:
        raise Unreadable("values not read: that would run the code of a tensor subclass")
    if tensor.is_meta:
        raise Unreadable("no values: a meta tensor has only a shape")
    if tensor.is_quantized or tensor.is_mkldnn:
        _limit(tensor.numel())
        if tensor.is_mkldnn:
            return _dense(tensor.to_dense())
        return _dense(tensor.dequantize(), "quantized: these are the values that it stands for")
    if tensor.layout != torch.strided:
        return _sparse(tensor)
    if tensor.numel() and not tensor.untyped_storage().nbytes():
        raise Unreadable("no values: its storage has been released")
    return _dense(tensor)


def _dense(tensor: torch.Tensor, *remarks: str) -> Dense:
    if tensor.is_cpu:
        try:
            return from_array(tensor.numpy(), remarks)
        except (RuntimeError, TypeError):
            backend: Backend = _Converting()
    else:
        backend = OnDevice()
    _real(tensor[(slice(0, 1),) * tensor.ndim])  # raises for packed types, and on a device that has failed
    return Dense.of(tensor, backend, (*remarks, MAGNITUDES) if tensor.is_complex() else remarks)


def _sparse(tensor: torch.Tensor) -> Values:
    _limit((tensor._values() if tensor.is_sparse else tensor.values()).numel() * max(1, tensor.ndim))
    if not tensor.ndim or not tensor.numel():
        return _dense(tensor.to_dense())
    merged = (tensor if tensor.is_sparse else tensor.to_sparse_coo()).coalesce()
    stored, coordinates = _real(merged.values()).cpu().numpy(), merged.indices().cpu().numpy()
    if stored.ndim > 1:  # each entry of a hybrid tensor is a dense block
        inner = np.indices(stored.shape[1:]).reshape(stored.ndim - 1, -1)
        coordinates = np.vstack([coordinates.repeat(inner.shape[1], axis=1), np.tile(inner, len(stored))])
    remarks = [f"sparse: {counted(stored.size, 'value')} stored", *([MAGNITUDES] if tensor.is_complex() else [])]
    return Sparse(stored.reshape(-1), tuple(tensor.shape), coordinates, tuple(remarks))


def _nested(members: list[torch.Tensor]) -> Dense:
    if any(member.is_meta for member in members):
        raise Unreadable("no values: a meta tensor has only a shape")
    sizes = [member.numel() for member in members]
    _limit(sum(sizes))
    joined = _dense(torch.cat([member.reshape(-1) for member in members]) if members else torch.empty(0))
    spans = [
        f"{min(along)} to {max(along)} long on axis {axis}"
        for axis, along in enumerate(zip(*(member.shape for member in members), strict=True), 1)
        if min(along) < max(along)
    ]
    remark = ", ".join([f"nested: {counted(len(members), 'tensor')}", *spans])
    return Dense(joined.stored, joined.shape, joined.backend, (remark, *joined.remarks), ragged=True)


def _limit(elements: int) -> None:
    if elements > _CONVERTED_WHOLE:
        raise Unreadable(f"values not read: the limit for this layout is {_CONVERTED_WHOLE:,} stored numbers")
