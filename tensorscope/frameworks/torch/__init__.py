"""PyTorch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import torch

from tensorscope.frameworks.adapter import Adapter, LayerCall, Meter, Part
from tensorscope.frameworks.torch import allowed, isolation, parts, tensors, values, vocabulary
from tensorscope.frameworks.torch.stand_ins import STAND_INS
from tensorscope.introspect import instance_dict, is_a
from tensorscope.scene import Facts, LibraryFrame

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tensorscope.values.source import Values


class TorchAdapter(Adapter):
    libraries = ("torch",)
    operations = vocabulary.OPERATIONS
    idioms = vocabulary.IDIOMS
    substitutes = allowed.SUBSTITUTES
    stand_ins = STAND_INS

    def facts(self, value: Any) -> Facts | None:
        return tensors.facts(value) if is_a(value, torch.Tensor) else None

    def to_numpy(self, value: Any) -> NDArray[Any] | None:
        return tensors.to_numpy(value)

    def values(self, value: Any) -> Values:
        return values.values(value)

    def parts(self, value: Any) -> Iterable[Part] | None:
        return parts.parts(value)

    def allows(self, thing: Any) -> bool:
        return allowed.allows(thing)

    def copy(self, value: Any, meter: Meter) -> Any:
        return isolation.copy(value, meter)

    def isolate(self, meter: Meter) -> AbstractContextManager[object]:
        return isolation.isolate(meter)

    def children(self, layer: Any) -> Mapping[str, Any] | None:
        if not is_a(layer, torch.nn.Module):
            return None
        return {name: child for name, child in instance_dict(layer).get("_modules", {}).items() if child is not None}

    def layer_calls(self, frames: Sequence[LibraryFrame]) -> Iterator[LayerCall]:
        # `forward` may have rebound its arguments; `_call_impl` still has them as they were given.
        for frame in frames:
            if frame.function == "_call_impl" and frame.module == "torch.nn.modules.module":
                yield LayerCall(frame.variables["self"], frame.variables["args"], frame.variables["kwargs"])


ADAPTER = TorchAdapter()
