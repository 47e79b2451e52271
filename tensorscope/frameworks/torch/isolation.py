"""Keeping a rehearsal away from the user's tensors, devices, hooks and random state."""

from __future__ import annotations

import importlib
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.data import DataLoader

from tensorscope.frameworks.adapter import Meter, Unknowable
from tensorscope.frameworks.patching import swapped
from tensorscope.frameworks.torch.files import kept_in_memory
from tensorscope.frameworks.work import estimate
from tensorscope.introspect import MISSING, is_a, is_user_class

_HOOK_MODULES = ("torch.nn.modules.module", "torch.optim.optimizer")
_CHECKS_VALUES_ON_DEVICE = {
    *("__getitem__", "__setitem__", "embedding", "embedding_bag", "gather", "index_select", "scatter", "scatter_"),
    *("cross_entropy", "nll_loss", "binary_cross_entropy", "one_hot", "multinomial", "bernoulli", "take"),
}


def copy(value: Any, meter: Meter) -> Any:
    if type(value) in (torch.dtype, torch.device, torch.Size, torch.layout, torch.memory_format):
        return value
    if type(value) is torch.Generator:
        return torch.Generator(value.device).set_state(value.get_state())
    if not is_a(value, torch.Tensor) or is_user_class(type(value)):
        return MISSING
    with torch._C.DisableTorchFunction(), torch.inference_mode(False), torch.enable_grad():
        if value.layout != torch.strided or value.is_nested or torch.nn.parameter.is_lazy(value):
            return MISSING
        twin = _copy_values(value.detach(), meter)
        if type(value) is torch.nn.Parameter:
            twin = torch.nn.Parameter(twin, value.requires_grad)
        elif value.requires_grad:
            # A product saves its factor, so that a second `backward` fails as it does through a real result.
            twin = twin.requires_grad_() if value.is_leaf else twin.requires_grad_() * twin.new_ones(())
        if value.is_leaf and value.grad is not None and value.grad.layout == torch.strided:
            twin.grad = _copy_values(value.grad.detach(), meter)
        return twin


def _copy_values(tensor: torch.Tensor, meter: Meter) -> torch.Tensor:
    device = _placed(tensor.device, meter)
    if device.type == "meta":
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)
    # Strides are kept, because `view` depends on them.
    reach = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    if tensor.is_contiguous() or reach > max(4 * tensor.numel(), 2**20):
        meter.copy(tensor.numel() * tensor.element_size())
        return tensor.to(device, copy=True)
    meter.copy(reach * tensor.element_size())
    return tensor.as_strided((reach,), (1,)).to(device, copy=True).as_strided(tensor.shape, tensor.stride())


def _placed(wanted: Any, meter: Meter) -> torch.device:
    device = torch.device("cuda", wanted) if type(wanted) is int else torch.device(wanted)
    if meter.placement == "own" or device.type in ("meta", meter.placement):
        return device
    meter.moved = True
    return torch.device(meter.placement)


def _shape(value: Any) -> tuple[int, ...] | None:
    return tuple(value.shape) if is_a(value, torch.Tensor) and not value.is_nested else None


def _on_cpu(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_on_cpu, value))
    return value.detach().cpu().clone() if is_a(value, torch.Tensor) else value


class _Guard(TorchFunctionMode):
    """Sees each operation first: estimates it, and keeps it on the rehearsal's device."""

    def __init__(self, meter: Meter) -> None:
        super().__init__()
        self.meter = meter

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name, kwargs, meter = getattr(func, "__name__", ""), kwargs or {}, self.meter
        if name == "__get__":
            return func(*args, **kwargs)
        meter.deadline.check()
        meter.backward_passes += name == "backward"
        if meter.placement == "own":
            if name in _CHECKS_VALUES_ON_DEVICE and args and _is_accelerated(args[0]):
                # A bad index raises here, where on a GPU it would kill the context.
                func(*_on_cpu(args), **{key: _on_cpu(value) for key, value in kwargs.items()})
        elif name in ("cuda", "cpu") and (name == "cuda" or meter.placement == "meta"):
            meter.moved = True
            return args[0]
        else:
            if kwargs.get("device") is not None:
                kwargs = {**kwargs, "device": _placed(kwargs["device"], meter)}
            if name == "to" and len(args) > 1 and type(args[1]) in (str, int, torch.device):
                args = (args[0], _placed(args[1], meter), *args[2:])
        if meter.placement != "meta":
            meter.spend(*estimate(name, args, kwargs, _shape))
            return func(*args, **kwargs)
        try:
            return func(*args, **kwargs)
        except (RuntimeError, TypeError) as error:
            if "meta" in str(error).lower():  # the operation needs values, and there are none
                raise Unknowable from None
            raise


def _is_accelerated(value: Any) -> bool:
    return is_a(value, torch.Tensor) and value.device.type not in ("cpu", "meta")


def _iterate_in_process(loader: DataLoader[Any]) -> Any:
    loader.num_workers, loader.timeout, loader.pin_memory = 0, 0, False
    return importlib.import_module("torch.utils.data.dataloader")._SingleProcessDataLoaderIter(loader)


@contextmanager
def isolate(meter: Meter) -> Iterator[None]:
    rehearsing, real_iterator = threading.get_ident(), DataLoader._get_iterator

    def iterator(loader: DataLoader[Any]) -> Any:
        return _iterate_in_process(loader) if threading.get_ident() == rehearsing else real_iterator(loader)

    with ExitStack() as stack:
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        if meter.placement == "own" and torch.cuda.is_initialized():
            stack.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        stack.enter_context(torch.set_grad_enabled(torch.is_grad_enabled()))
        stack.enter_context(swapped(DataLoader, "_get_iterator", iterator))
        for module in filter(None, map(sys.modules.get, _HOOK_MODULES)):
            for name, hooks in list(vars(module).items()):
                if name.startswith("_global_") and isinstance(hooks, dict) and hooks:
                    stack.enter_context(swapped(module, name, type(hooks)()))
        default = torch.get_default_device()
        if _placed(default, meter) != default:
            stack.enter_context(torch.device(meter.placement))
        stack.enter_context(kept_in_memory(meter))
        stack.enter_context(_Guard(meter))
        yield
