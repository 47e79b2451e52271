"""Seeing every torch operation of a traced cell, wherever it runs."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from torch.overrides import TorchFunctionMode
from torch.utils.data._utils.fetch import _MapDatasetFetcher

from tensorscope.faults import contained
from tensorscope.frameworks.patching import swapped
from tensorscope.frameworks.torch.tracing_training import TrainingWatch
from tensorscope.frameworks.torch.tracing_values import PLAIN, TorchReader, extent_of, is_transformed
from tensorscope.frameworks.tracing import FULL_ROUNDS, Sink, common_name
from tensorscope.introspect import instance_dict, is_a, is_library_file, short_name
from tensorscope.scene.scene import path_text
from tensorscope.scene.steps import Extent, LayerSeen, Line, Step

_ROOT = os.path.dirname(torch.__file__) + os.sep
_HOUSEKEEPING = tuple(
    _ROOT + os.path.join(*path.split("/"))
    for path in (
        *("optim", "utils/data", "nn/init.py", "nn/utils/clip_grad.py", "nn/modules/module.py", "nn/parameter.py"),
        *("serialization.py", "_utils.py", "amp", "autograd/profiler.py", "autograd/grad_mode.py", "_tensor_str.py"),
    )
)
_CALL_IMPL = torch.nn.Module._call_impl.__code__
_NEAREST_FRAMES = 8
_WITH_FAST_PATHS = (torch.nn.MultiheadAttention, torch.nn.TransformerEncoderLayer, torch.nn.TransformerEncoder)
_LIGHT_AFTER_PASSES = 4
_ATTRIBUTES = ("T", "mT", "data")
_QUERIES = {
    *("size", "dim", "numel", "len", "stride", "is_contiguous", "is_floating_point", "is_complex", "data_ptr", "hash"),
    *("set", "delete", "set_grad_enabled", "element_size", "ndimension", "nelement", "deepcopy", "reduce_ex", "dir"),
    *("register_hook", "retain_grad", "untyped_storage", "storage_offset", "device", "index", "setstate"),
}
_KEEPING_FINITE = {
    *("relu", "max_pool1d", "max_pool2d", "max_pool3d"),
    *("reshape", "getitem", "permute", "transpose", "t", "T", "mT", "squeeze", "unsqueeze", "flatten", "expand"),
    *("contiguous", "detach", "data", "clone", "split", "chunk", "unbind", "empty", "empty_like", "new_empty", "cpu"),
}
_OPERATORS = ("add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor")
_STEEP_AT = {"sqrt": (0,), "pow": (0,), "acos": (-1, 1), "asin": (-1, 1)}


class _Operation(NamedTuple):
    name: str
    in_place: bool
    reflected: bool


@functools.lru_cache(maxsize=4096)
def _operation(func: Any) -> _Operation | None:
    """None for what only asks about a tensor."""
    spelt = getattr(func, "__name__", "")
    if spelt == "__get__":
        attribute = getattr(func.__self__, "__name__", "")
        return _Operation(attribute, False, False) if attribute in _ATTRIBUTES else None
    name, special = spelt.partition(".")[0].strip("_"), spelt.startswith("__")
    prefix = name[0] if special and name[1:] in _OPERATORS else ""
    in_place = prefix == "i" or name == "setitem" or (spelt.endswith("_") and not special)
    if name in _QUERIES or name.startswith("record_function"):
        return None
    return _Operation(name if name == "equal" else common_name(name[len(prefix) :]), in_place, prefix == "r")


@functools.lru_cache(maxsize=4096)
def _is_housekeeping(filename: str) -> bool:
    return filename.startswith(_HOUSEKEEPING)


def _innermost_layer(frame: FrameType | None) -> int:
    for _ in range(_NEAREST_FRAMES):
        if frame is None:
            break
        if frame.f_code is _CALL_IMPL:
            return id(frame.f_locals["self"])
        frame = frame.f_back
    return 0


class TorchTracer(TorchFunctionMode):
    def __init__(self, sink: Sink) -> None:
        super().__init__()
        self.sink = sink
        self.reader = TorchReader(sink.training)
        self._watch = TrainingWatch(sink, self.reader)
        self._thread = threading.get_ident()
        self._paths: dict[int, dict[int, str]] = {}
        self._undo = ExitStack()
        self._light = self._stood_aside = self._left_for_good = False
        self._fetches: dict[type, int] = {}

    def start(self) -> None:
        self._undo.callback(self._leave_stack)
        torch._C._push_on_torch_function_stack(self)
        self._undo.enter_context(register_optimizer_step_pre_hook(self._before_step))
        self._undo.enter_context(register_optimizer_step_post_hook(self._after_step))
        self._undo.enter_context(swapped(_MapDatasetFetcher, "fetch", self._fetch(_MapDatasetFetcher.fetch)))
        for kind in _WITH_FAST_PATHS:
            if "__call__" not in vars(kind):
                self._undo.callback(delattr, kind, "__call__")
                kind.__call__ = self._fast_path_call()  # type: ignore[method-assign]

    def stop(self) -> None:
        self._undo.close()
        with contained("reading gradients"), torch._C.DisableTorchFunction():
            self._watch.close()

    def _leave_stack(self) -> None:
        modes = [torch._C._pop_torch_function_stack() for _ in range(torch._C._len_torch_function_stack())]
        for mode in reversed(modes):
            if mode is not self:
                torch._C._push_on_torch_function_stack(mode)

    def _stand_aside(self) -> bool:
        """Leave the stack of modes, if that can be undone by a push."""
        depth = torch._C._len_torch_function_stack()
        on_top = depth > 0 and torch._C._get_function_stack_at(depth - 1) is self
        if on_top:
            torch._C._pop_torch_function_stack()
        return on_top

    def _is_watching(self) -> bool:
        return self.sink.active and threading.get_ident() == self._thread and not is_transformed()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        __tracebackhide__ = True
        kwargs = kwargs or {}
        if torch.compiler.is_compiling():
            return func(*args, **kwargs)
        if func is torch.Tensor.backward:
            return self._backward(func, args, kwargs)
        if self._light:
            return func(*args, **kwargs)
        operation, frame = _operation(func), sys._getframe(1)
        if operation is None or _is_housekeeping(frame.f_code.co_filename) or not self._is_watching():
            return func(*args, **kwargs)
        line = self.sink.line_at(operation.name, frame, _innermost_layer(frame))
        if line is None:
            return func(*args, **kwargs)
        step = self._begin(line, operation, args, kwargs, frame) if self.sink.wants(line) else None
        result = func(*args, **kwargs)
        made = args[0] if operation.name == "setitem" else result
        if step is None and self._stands_out(line, args, made, kwargs.get("training") is False):
            step = self._begin(line, operation, args, kwargs, frame)
        if step:
            self.sink.end(step, made)
        return result

    def _stands_out(self, line: Line, args: Sequence[Any], result: Any, switched_off: bool = False) -> bool:
        tensor = result[0] if type(result) is tuple and result else result
        if type(tensor) not in PLAIN:
            return False
        with contained("checking a result"), torch._C.DisableTorchFunction():
            if tensor.is_nested:
                return False
            extent = extent_of(tensor) if line.name not in _KEEPING_FINITE and tensor.is_floating_point() else None
            steep = line.name in _STEEP_AT and tensor.requires_grad and _is_steep(line.name, args)
            return self.sink.stands_out(line, tensor.shape, extent, "steep" if steep else "eval mode" * switched_off)
        return False

    def _begin(
        self, line: Line, operation: _Operation, args: Sequence[Any], kwargs: dict[str, Any], frame: FrameType | None
    ) -> Step | None:
        with contained("recording an operation"):
            step = self.sink.begin(line, "torch", args[::-1] if operation.reflected else args, kwargs)
            step.in_place = operation.in_place or kwargs.get("inplace") is True
            step.grad_enabled = torch.is_grad_enabled()
            step.layer = self._layer(frame)
            return step
        return None

    def _layer(self, frame: FrameType | None, innermost: Any = None) -> LayerSeen | None:
        running = [] if innermost is None else [innermost]
        while frame:
            code = frame.f_code
            # A `forward` that is called directly has no `_call_impl` above it.
            if code is _CALL_IMPL or (code.co_name == "forward" and code.co_varnames[:1] == ("self",)):
                plain_call = frame.f_back is None or frame.f_back.f_code is not _CALL_IMPL
                if plain_call and is_a(owner := frame.f_locals.get("self"), torch.nn.Module):
                    running.append(owner)
            frame = frame.f_back
        if not running:
            return None
        layer, model = running[0], running[-1]
        if id(layer) not in self._paths.get(id(model), ()):
            self._paths[id(model)] = _paths_in(model, [], {})
        settings = {name: value for name, value in instance_dict(layer).items() if type(value) in (bool, int, float)}
        if type(layer) is torch.nn.TransformerEncoder or type(layer) is torch.nn.TransformerEncoderLayer:
            inner = (part for part in layer.modules() if type(part) is torch.nn.MultiheadAttention)
            settings["batch_first"] = any(part.batch_first for part in inner)
        path, in_training = self._paths[id(model)].get(id(layer)), bool(instance_dict(model).get("training"))
        return LayerSeen(self.sink.hold(layer), self.sink.hold(model), path, settings, in_training)

    def _backward(self, func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        loss, sink, frame = args[0], self.sink, sys._getframe(1)
        line = sink.line_at("backward", frame) if type(loss) in PLAIN and self._is_watching() else None
        if line is None:
            return func(*args, **kwargs)
        step = None
        with contained("recording a backward pass"), torch._C.DisableTorchFunction():
            step = sink.begin(line, "torch", [loss], kwargs) if sink.wants(line) else None
            self._watch.before_backward(loss, line, line.rounds <= FULL_ROUNDS)
        result = func(*args, **kwargs)
        with contained("recording a backward pass"), torch._C.DisableTorchFunction():
            if self._watch.after_backward(loss):
                step = step or sink.begin(line, "torch", [loss], kwargs)
                self._watch.suspect(step)
            if step:
                sink.end(step, None)
        if sink.light and not self._light and sink.training.passes >= _LIGHT_AFTER_PASSES:
            self._light = True
            sink.go_light()
        return result

    def _before_step(self, optimizer: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        if torch.compiler.is_compiling() or (self._left_for_good and self._watch.is_idle(optimizer)):
            return
        if not self._is_watching():
            return
        line = self.sink.line_at("step", sys._getframe(1))
        if len(args) > 1 or kwargs:  # a closure works out the gradients inside the step
            return
        with contained("recording an optimizer step"), torch._C.DisableTorchFunction(), torch.no_grad():
            self._watch.before_step(optimizer, line)
        self._stood_aside |= self._stand_aside()
        if self._light and self._stood_aside:
            # Even a mode that does nothing costs too much here, so backward passes are now seen one level down.
            self._stood_aside, self._left_for_good = False, True
            self._undo.enter_context(swapped(torch.autograd, "backward", self._light_backward(torch.autograd.backward)))

    def _light_backward(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def backward(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if torch.compiler.is_compiling() or not args:
                return original(*args, **kwargs)
            return self._backward(original, args, kwargs)

        return backward

    def _fetch(self, original: Callable[..., Any]) -> Callable[..., Any]:
        """For its first batches, a dataset's `__getitem__` is its tapped twin, so that its NumPy code is seen."""

        def fetch(fetcher: Any, indices: Any) -> Any:
            __tracebackhide__ = True
            dataset = fetcher.dataset
            while type(dataset) is torch.utils.data.Subset:
                dataset = dataset.dataset
            kind = type(dataset)
            self._fetches[kind] = count = self._fetches.get(kind, 0) + 1
            twin = count <= FULL_ROUNDS and self._is_watching() and self.sink.twin(vars(kind).get("__getitem__"))
            if not twin:
                return original(fetcher, indices)
            with swapped(kind, "__getitem__", twin):
                return original(fetcher, indices)

        return fetch

    def _after_step(self, *_: Any) -> None:
        if not torch.compiler.is_compiling() and self._stood_aside and threading.get_ident() == self._thread:
            self._stood_aside = False
            torch._C._push_on_torch_function_stack(self)

    def _fast_path_call(self) -> Callable[..., Any]:
        """Attention layers leave their fast path when they see a mode, and their results then differ."""

        def __call__(layer: Any, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if torch.compiler.is_compiling() or not self._is_watching():
                return torch.nn.Module.__call__(layer, *args, **kwargs)
            aside = not layer.training and self._stand_aside()
            try:
                result = torch.nn.Module.__call__(layer, *args, **kwargs)
            finally:
                if aside:
                    torch._C._push_on_torch_function_stack(self)
            if aside or layer.training:
                self._record_layer(layer, args, kwargs, result, sys._getframe(1))
            return result

        return __call__

    def _record_layer(
        self, layer: Any, args: Sequence[Any], kwargs: dict[str, Any], result: Any, frame: FrameType
    ) -> None:
        line = None if self._light else self.sink.line_at(short_name(layer), frame, id(layer))
        if line and (self.sink.wants(line) or self._stands_out(line, args, result)):
            with contained("recording a layer"):
                step = self.sink.begin(line, "torch", args, kwargs)
                step.callee, step.layer = self.sink.hold(layer), self._layer(frame, layer)
                step.boundary, step.grad_enabled = layer.training, torch.is_grad_enabled()
                self.sink.end(step, result)

    def failed_call(self, frames: Sequence[FrameType]) -> tuple[Sequence[Any], dict[str, Any]] | None:
        """The arguments of the operator or built-in that the user's code called, from the frames below that code."""
        own = next((frame for frame in frames[:3] if frame.f_code is TorchTracer.__torch_function__.__code__), None)
        above = frames[: frames.index(own)] if own else ()
        if own is None or any(not _is_plumbing(frame) for frame in above):
            return None
        operation, args = _operation(own.f_locals["func"]), own.f_locals["args"]
        return (args[::-1] if operation and operation.reflected else args), own.f_locals["kwargs"]


def _is_plumbing(frame: FrameType) -> bool:
    name = frame.f_code.co_filename
    return is_library_file(name) and os.path.basename(name) in ("_tensor.py", "overrides.py")


def _is_steep(name: str, args: Sequence[Any]) -> bool:
    """Whether the input is at a point where the derivative is infinite."""
    if name == "pow" and not (len(args) > 1 and type(args[1]) is float and 0 < args[1] < 1):
        return False
    extent: Extent | None = extent_of(args[0]) if args and type(args[0]) in PLAIN else None
    return extent is not None and any(point in extent for point in _STEEP_AT[name])


def _paths_in(layer: Any, path: list[str], found: dict[int, str]) -> dict[int, str]:
    if id(layer) not in found:
        found[id(layer)] = path_text(path)
        for name, child in instance_dict(layer).get("_modules", {}).items():
            _paths_in(child, [*path, name], found)
    return found
