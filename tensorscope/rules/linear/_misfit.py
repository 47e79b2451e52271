"""A Linear layer whose input has another width than its own."""

from __future__ import annotations

from dataclasses import dataclass

from tensorscope.rules.linear._feed import Feed
from tensorscope.scene import Layer, Operand, Scene
from tensorscope.wording import counted


@dataclass(frozen=True)
class Misfit:
    feed: Feed
    layer: Layer
    expected: int

    @classmethod
    def of(cls, scene: Scene) -> Misfit | None:
        feed, layer = Feed.of(scene, "linear"), scene.layer
        expected = layer.setting("in_features") if layer else None
        if feed is None or layer is None or type(expected) is not int or feed.given.shape[-1:] in ((), (expected,)):
            return None
        return cls(feed, layer, expected)

    @property
    def given(self) -> Operand:
        return self.feed.given

    @property
    def received(self) -> int:
        return self.given.shape[-1]

    @property
    def headline(self) -> str:
        return f"{self.layer.code} expects {counted(self.expected, 'feature')} but received {self.received}"
