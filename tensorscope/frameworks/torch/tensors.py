"""Reading a torch tensor without running a subclass's code."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from tensorscope.scene import Facts

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _read(tensor: torch.Tensor, name: str) -> Any:
    return getattr(torch._C.TensorBase, name).__get__(tensor)


def facts(tensor: torch.Tensor) -> Facts:
    with torch._C.DisableTorchFunction():
        dtype = _read(tensor, "dtype")
        shape = (-1,) if _read(tensor, "is_nested") else tuple(_read(tensor, "shape"))
        strided = _read(tensor, "layout") == torch.strided and not _read(tensor, "is_nested")
        return Facts(
            "torch",
            shape,
            str(dtype).removeprefix("torch."),
            str(_read(tensor, "device")),
            _read(tensor, "requires_grad"),
            strided and torch._C.TensorBase.is_contiguous(tensor),
            torch._C.TensorBase.numel(tensor) * dtype.itemsize if strided else None,
        )


def to_numpy(tensor: torch.Tensor) -> NDArray[Any] | None:
    try:
        with torch._C.DisableTorchFunction():
            plain = torch._C.TensorBase.detach(tensor).cpu()
            array: NDArray[Any] = (plain.float() if plain.dtype == torch.bfloat16 else plain).numpy()
    except (RuntimeError, TypeError):
        return None
    return array if array.dtype.kind in "biuf" else None
