"""Keras 3, on any backend. Its models are read and never rehearsed: building or tracing one cannot be interrupted."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import keras

from tensorscope.frameworks import adapter_for, facts_of
from tensorscope.frameworks.adapter import Adapter, LayerCall, Meter, Part, Unknowable, signatures
from tensorscope.introspect import MISSING, instance_dict, is_a, library_name, module_name, short_name
from tensorscope.scene import Facts, LibraryFrame
from tensorscope.wording import code, shape_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

_PURE_MODULES = (
    *("keras.src.ops.numpy", "keras.src.ops.nn", "keras.src.ops.math", "keras.src.losses.losses"),
    *("keras.src.activations.activations", "keras.src.utils.numerical_utils", "keras.src.utils.sequence_utils"),
)


class KerasAdapter(Adapter):
    libraries = ("keras",)
    operations = signatures(("run_model", "fit evaluate predict train_on_batch predict_on_batch", "self x y"))

    def facts(self, value: Any) -> Facts | None:
        if is_a(value, keras.Variable):
            held = facts_of(instance_dict(value).get("_value"))
            return held and replace(held, framework="keras")
        if not is_a(value, keras.KerasTensor):
            return None
        state = instance_dict(value)
        return Facts("keras", tuple(-1 if size is None else size for size in state["_shape"]), state["_dtype"], None)

    def to_numpy(self, value: Any) -> NDArray[Any] | None:
        held = instance_dict(value).get("_value")
        facts = facts_of(held)
        backend = facts and adapter_for(facts.framework)
        return backend.to_numpy(held) if backend else None

    def parts(self, value: Any) -> Iterable[Part] | None:
        children = self.children(value)
        if children is None:
            return None
        weights = [Part(f".{name}", held) for name, held in _stored(value, keras.Variable).items()]
        return [*weights, *(Part(f".{name}", child, _summary(child)) for name, child in children.items())]

    def allows(self, thing: Any) -> bool:
        return module_name(thing) in _PURE_MODULES and keras.backend.backend() == "tensorflow"

    def copy(self, value: Any, meter: Meter) -> Any:
        if library_name(type(value)) != "keras":
            return MISSING
        if not (is_a(value, keras.losses.Loss) and self.allows(value) and self.allows(instance_dict(value).get("fn"))):
            raise Unknowable
        return copy.copy(value)

    def children(self, layer: Any) -> Mapping[str, Any] | None:
        if not is_a(layer, keras.Layer):
            return None
        named = {name: child for name, child in _stored(layer, keras.Layer).items() if name != "functional"}
        inside = [child for child in instance_dict(layer).get("_layers", ()) if not _is_input(child)]
        unnamed = (pair for pair in enumerate(inside) if not any(pair[1] is child for child in named.values()))
        return named | {f"get_layer({instance_dict(child).get('name', at)!r})": child for at, child in unnamed}

    def layer_calls(self, frames: Sequence[LibraryFrame]) -> Iterator[LayerCall]:
        # Keras drops its own frames from a traceback, all but those of the wrapper that drops them.
        for frame in frames:
            arguments = frame.variables.get("args") if frame.function == "error_handler" else None
            if arguments and is_a(arguments[0], keras.Layer) and short_name(frame.variables["fn"]) == "__call__":
                yield LayerCall(arguments[0], arguments[1:], frame.variables["kwargs"])


def _stored(layer: Any, kind: type) -> dict[str, Any]:
    """By their public names: `kernel` is a property that reads `_kernel`."""
    return {name.lstrip("_"): held for name, held in instance_dict(layer).items() if is_a(held, kind)}


def _is_input(layer: Any) -> bool:
    return is_a(layer, keras.layers.InputLayer)


def _summary(layer: Any) -> str:
    state = instance_dict(layer)
    words = [short_name(layer)]
    activation = short_name(state["activation"]) if "activation" in state else "linear"
    if activation != "linear":
        words.append(code(activation))
    for node in state.get("_inbound_nodes", ())[-1:]:
        words.append("gives " + " and ".join(shape_text(output.shape) for output in node.outputs))
    return ", ".join(words if state.get("built") else [*words, "not built yet"])


ADAPTER = KerasAdapter()
