"""Putting a failure's Scene together, and deciding whether it is about tensors at all."""

from __future__ import annotations

import ast

from tensorscope.capture.calls import call_operation
from tensorscope.capture.syntax import syntax_operation
from tensorscope.frameworks import adapter_for, adapters
from tensorscope.frameworks.adapter import Placement
from tensorscope.introspect import is_a
from tensorscope.limits import Deadline
from tensorscope.rehearsal.probe import RehearsingProbe
from tensorscope.report import Seen
from tensorscope.scene import Failure, Operand, Scene
from tensorscope.source.notebook import Notebook

_NEVER_ABOUT_TENSORS = (NameError, ImportError, SyntaxError, OSError, RecursionError, StopIteration)
_WRONG_CALL = (
    "required positional argument",
    "unexpected keyword argument",
    "positional arguments but",
    "positional argument but",
)
_DEVICE_WORDS = ("device", "cuda", "cpu", "mps", "meta")
_TENSOR_WORDS = ("tensor", "shape", "dtype", "dimension", "array")


def could_be_about_tensors(error: BaseException) -> bool:
    """A quick test that spares most other errors any work."""
    return is_a(error, Exception) and not is_a(error, _NEVER_ABOUT_TENSORS) and len(adapters()) > 1


def placement_for(failure: Failure) -> Placement:
    message = failure.message.lower()
    poisoned = "out of memory" in message or "device-side assert" in message
    return "own" if not poisoned and any(word in message for word in _DEVICE_WORDS) else "cpu"


def scene_of(failure: Failure, notebook: Notebook, deadline: Deadline, seen: Seen = "live") -> Scene:
    probe = RehearsingProbe(notebook, failure.frames, deadline, placement_for(failure), seen)
    frame = failure.frames[-1]
    if isinstance(frame.site.node, ast.Call) and frame.use == "evaluate":
        return Scene(failure, *call_operation(failure, probe), probe)
    return Scene(failure, syntax_operation(frame, probe), (), probe)


def is_about_tensors(scene: Scene) -> bool:
    call = scene.call
    if is_a(scene.failure.error, KeyError) or call.kind == "statement" or scene.says(*_WRONG_CALL):
        return False
    if scene.layers:
        return True
    if call.kind in ("index", "store", "attribute"):
        return any(operand.is_tensor for role, operand in call.arguments.items() if role != "value")
    adapter = adapter_for(call.library)
    in_tensor_library = adapter is not None and adapter is not adapters()[0]
    if call.tensors or (in_tensor_library and (call.kind != "call" or any(map(_holds_tensor, call.operands)))):
        return True
    below = scene.failure.library_frames
    raised_in_one = bool(below) and adapter_for(below[-1].module.partition(".")[0]) not in (None, adapters()[0])
    return (raised_in_one or not all(operand.known for operand in call.operands)) and scene.says(*_TENSOR_WORDS)


def _holds_tensor(operand: Operand) -> bool:
    return any(member.is_tensor for member in operand.members)
