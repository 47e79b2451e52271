"""TensorFlow."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from tensorscope.frameworks.adapter import Adapter, Meter, Part
from tensorscope.frameworks.tensorflow import rehearsing, tensors, vocabulary
from tensorscope.scene import Facts

if TYPE_CHECKING:
    from numpy.typing import NDArray


class TensorFlowAdapter(Adapter):
    libraries = ("tensorflow",)
    operations = vocabulary.OPERATIONS
    idioms = vocabulary.IDIOMS
    substitutes = rehearsing.SUBSTITUTES

    def facts(self, value: Any) -> Facts | None:
        return tensors.facts(value)

    def to_numpy(self, value: Any) -> NDArray[Any] | None:
        return tensors.to_numpy(value)

    def parts(self, value: Any) -> Iterable[Part] | None:
        return tensors.parts(value)

    def allows(self, thing: Any) -> bool:
        return rehearsing.allows(thing)

    def copy(self, value: Any, meter: Meter) -> Any:
        return rehearsing.copy(value, meter)

    def isolate(self, meter: Meter) -> AbstractContextManager[object]:
        return rehearsing.isolate()


ADAPTER = TensorFlowAdapter()
