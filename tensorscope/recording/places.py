"""Finding the user's code on the stack, quickly enough to do so for every operation."""

from __future__ import annotations

import inspect
import os
from types import CodeType, FrameType

from tensorscope.introspect import is_library_file
from tensorscope.scene.steps import Place, Via

_DEEPEST = 12
_PLUMBING = ("_tensor.py", "overrides.py", "functional.py", "_jit_internal.py", "_device.py")
_LAYERS = os.path.join("torch", "nn", "modules", "")


class Places:
    def __init__(self) -> None:
        self._tables: dict[int, list[Place] | None] = {}
        self._shared: dict[object, Place] = {}
        self._codes: list[CodeType] = []  # keeps the ids above from being reused

    def stack(self, frame: FrameType | None) -> tuple[Place, ...]:
        """The user's frames from `frame` up to the cell, innermost first."""
        found = []
        while frame is not None:
            code = frame.f_code
            try:
                table = self._tables[id(code)]
            except KeyError:
                table = self._learn(code)
            if table is not None:
                found.append(table[frame.f_lasti >> 1])
                if not code.co_flags & inspect.CO_OPTIMIZED or len(found) == _DEEPEST:
                    break
            frame = frame.f_back
        return tuple(found)

    def _learn(self, code: CodeType) -> list[Place] | None:
        table = None
        if not is_library_file(code.co_filename):
            # One call is several instructions, and a function and its twin are the same code to the user.
            spans = enumerate(code.co_positions())
            table = [self._shared.setdefault((code.co_filename, span), Place(code, 2 * at)) for at, span in spans]
        self._tables[id(code)] = table
        self._codes.append(code)
        return table


def way_to(frame: FrameType | None) -> tuple[Via, str]:
    """How the user's code led to `frame`, and the library function that it called."""
    via: Via = "written"
    within, layers = "", 0
    while frame is not None and is_library_file(name := frame.f_code.co_filename):
        if _LAYERS in name:
            layers += frame.f_code.co_name == "_call_impl"
            via = "library" if via == "library" else "nested" if layers > 1 else "layer"
        elif os.path.basename(name) not in _PLUMBING and not frame.f_locals.get("__tracebackhide__"):
            via = "library"
        within, frame = frame.f_code.co_name, frame.f_back
    return via, within
