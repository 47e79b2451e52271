"""Reading a torch tensor without running a subclass's code."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from tensorscope.introspect import instance_dict, is_user_class, library_name, short_name
from tensorscope.scene import Facts

if TYPE_CHECKING:
    from numpy.typing import NDArray

_BASE: Any = torch.Tensor.__base__


def read(tensor: torch.Tensor, name: str) -> Any:
    """An attribute as torch itself defines it, whatever a subclass makes of the name."""
    with torch._C.DisableTorchFunction():
        return getattr(_BASE, name).__get__(tensor)


def facts(tensor: torch.Tensor) -> Facts:
    with torch._C.DisableTorchFunction():
        dtype = read(tensor, "dtype")
        members = nested_members(tensor)
        strided = members is None and read(tensor, "layout") == torch.strided
        if members is None:
            # The sizes of a tensor that is being traced or compiled are symbols.
            shape = tuple(size if type(size) is int else -1 for size in read(tensor, "shape"))
        else:
            sizes = zip(*(member.shape for member in members), strict=True)
            shape = (len(members), *(along[0] if len(set(along)) == 1 else -1 for along in sizes))
        fixed = strided and -1 not in shape
        return Facts(
            "torch",
            shape,
            str(dtype).removeprefix("torch."),
            str(read(tensor, "device")),
            read(tensor, "requires_grad"),
            fixed and _BASE.is_contiguous(tensor),
            _BASE.numel(tensor) * dtype.itemsize if fixed else None,
        )


def plain(tensor: torch.Tensor) -> torch.Tensor | None:
    """A detached view of the base class. None where every operation would go through a subclass's code."""
    with torch._C.DisableTorchFunction():
        if torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python) and not _is_device_plugin(tensor):
            return None
        detached: torch.Tensor = _BASE.detach(tensor)
        return detached


def _is_device_plugin(tensor: torch.Tensor) -> bool:
    """A library may implement a device as a subclass. Others, such as distributed tensors, do more than read."""
    plugged_in = read(tensor, "device").type == torch._C._get_privateuse1_backend_name()
    return plugged_in and not any(is_user_class(owner) for owner in type(tensor).__mro__)


def nested_members(tensor: torch.Tensor) -> list[torch.Tensor] | None:
    """None unless the tensor is a nested one of torch's own."""
    if not read(tensor, "is_nested"):
        return None
    jagged = (library_name(tensor), short_name(tensor)) == ("torch", "NestedTensor")
    if jagged and plain(instance_dict(tensor)["_values"]) is not None:
        return [member.detach() for member in torch.Tensor.unbind(tensor)]
    detached = plain(tensor)
    return None if detached is None else list(detached.unbind())


def to_numpy(tensor: torch.Tensor) -> NDArray[Any] | None:
    try:
        with torch._C.DisableTorchFunction():
            detached = plain(tensor)
            if detached is None or (detached.numel() and not detached.untyped_storage().nbytes()):
                return None
            lacking = detached.is_floating_point() and detached.dtype.itemsize < 4 and detached.dtype != torch.float16
            array: NDArray[Any] = (detached.cpu().float() if lacking else detached.cpu()).resolve_neg().numpy()
    except (RuntimeError, TypeError):
        return None
    return array if array.dtype.kind in "biuf" else None
