"""The layers that a value passed through, also inside a `forward` that has already returned."""

from __future__ import annotations

from collections.abc import Iterator

from tensorscope.introspect import MISSING
from tensorscope.scene import Layer, Operand, Scene
from tensorscope.source.site import Site


def within(layer: Layer) -> Iterator[Layer]:
    """A layer and all that it holds, in the order they were made."""
    yield layer
    for child in layer.children:
        yield from within(child)


def live_layer(scene: Scene, call: Site) -> Layer | None:
    value = scene.probe.look_up(call.callee) if call.callee else MISSING
    layer = Layer(call.callee.text, value, scene.probe) if call.callee and value is not MISSING else None
    return layer if layer and layer.is_kind("Module") else None


def layer_calls(scene: Scene, operand: Operand, *kinds: str) -> Iterator[tuple[Site, Layer]]:
    """The calls of layers of these kinds on an operand's trail, nearest first. A Sequential stands for its members."""
    known: list[Layer] = []
    for call in operand.trail:
        if call.callee is None:
            continue
        if layer := live_layer(scene, call):
            known.extend(within(layer))
        else:
            made = scene.origins.creation(call.callee)
            layer = next((part for part in known if part.kind == made.called and part.constructor == made), None)
        parts = list(within(layer))[::-1] if layer and layer.is_kind("Sequential") else [layer] if layer else []
        yield from ((call, part) for part in parts if part.is_kind(*kinds))
