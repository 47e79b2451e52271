"""A second device with real values, for machines without a GPU.

PyTorch's hook for this is private and cannot be undone, so run `SETUP` only in a kernel of its own:
`kernel.ok(SETUP)`. After that, `tensor.to(DEVICE)` works, and mixing devices raises CUDA's error.
"""

DEVICE = "accel"

_BACKEND = f"""
import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend({DEVICE!r})
aten, HERE = torch.ops.aten, torch.device({DEVICE!r}, 0)
TAKES_CPU_TENSORS = (aten.copy_, aten.index, aten.index_put, aten.index_put_, aten._pack_padded_sequence)


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=HERE
        )
        tensor.held = values
        return tensor

    def __repr__(self):
        return f"{{self.held!r}} on {{HERE}}"

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {{}})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if func.overloadpacket not in TAKES_CPU_TENSORS and any(type(t) is not cls and t.ndim for t in tensors):
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but found at least two devices, {{HERE}} and cpu!"
            )
        leaves_device = kwargs.get("device") is not None and kwargs["device"].type == "cpu"
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        plain, named = tree_map(lambda leaf: leaf.held if type(leaf) is cls else leaf, (args, kwargs))
        result = func(*plain, **named)
        if func._schema.is_mutable and func._schema.name.endswith("_"):
            return args[0]
        if func.overloadpacket is aten._pack_padded_sequence:
            if type(args[1]) is cls:
                raise RuntimeError(f"'lengths' argument should be a 1D CPU int64 tensor, but got 1D {{HERE}} tensor")
            return cls(result[0]), result[1]
        if leaves_device:
            return result
        return tree_map(lambda leaf: cls(leaf) if isinstance(leaf, torch.Tensor) else leaf, result)


def empty(size, dtype=None, **_):
    return DeviceTensor(torch.empty(size, dtype=dtype, device="cpu"))


def empty_strided(size, stride, dtype=None, **_):
    return DeviceTensor(torch.empty_strided(size, stride, dtype=dtype, device="cpu"))


def copy_from(source, target, non_blocking=False):
    getattr(target, "held", target).copy_(getattr(source, "held", source))
    return target


library = torch.library.Library("aten", "IMPL")
library.impl("empty.memory_format", empty, "PrivateUse1")
library.impl("empty_strided", empty_strided, "PrivateUse1")
library.impl("_copy_from", copy_from, "PrivateUse1")
"""

# A real device's tensors belong to torch. A class that the notebook defines would count as the user's code.
SETUP = f"""
import sys, types, torch
sys.modules["torch.second_device"] = types.ModuleType("torch.second_device")
exec({_BACKEND!r}, vars(sys.modules["torch.second_device"]))
"""
