"""The arguments of a call to `pack_padded_sequence`."""

from __future__ import annotations

from dataclasses import dataclass

from tensorscope.report import Lengths
from tensorscope.scene import Operand, Scene
from tensorscope.source.site import Site

_MOST_BARS = 60


@dataclass(frozen=True)
class Packing:
    padded: Operand
    lengths: Operand
    batch_first: bool
    call: Site

    @classmethod
    def of(cls, scene: Scene) -> Packing | None:
        operation = scene.operation
        if operation.kind != "pack" or not {"input", "lengths"} <= operation.arguments.keys():
            return None
        given = operation.arguments
        return cls(given["input"], given["lengths"], bool(operation.setting("batch_first", False)), scene.site)

    @classmethod
    def behind(cls, scene: Scene, operand: Operand) -> Packing | None:
        """The earlier call that packed what `operand` came from."""
        call = next((site for site in operand.trail if site.called == "pack_padded_sequence"), None)
        padded, lengths = (call.argument(0, "input"), call.argument(1, "lengths")) if call else (None, None)
        if not (call and padded and lengths):
            return None

        def read(site: Site) -> Operand:
            now = scene.probe.evaluate(site)
            return now if now.is_tensor or now.plain is not None else scene.probe.replayed(site)

        flag = call.argument(2, "batch_first")
        return cls(read(padded), read(lengths), bool(flag and read(flag).plain), call)

    @classmethod
    def at_fault(cls, scene: Scene) -> Packing | None:
        """The failing call, or the one behind a packed sequence that holds fewer steps than it claims."""
        packed = next((operand for operand in scene.call.operands if operand.type_name == "PackedSequence"), None)
        if packed is None:
            return cls.of(scene)
        data, batch_sizes = packed.members[:2]
        is_short = data.ndim and batch_sizes.array is not None and batch_sizes.array.sum() > data.shape[0]
        return cls.behind(scene, packed) if is_short else None

    @property
    def values(self) -> list[int]:
        """The lengths, if they are a flat list or tensor that can be read."""
        if self.lengths.is_sequence:
            plain = self.lengths.plain or ()
            return list(plain) if all(type(length) is int for length in plain) else []
        array = self.lengths.array if self.lengths.ndim == 1 else None
        return [] if array is None else [int(length) for length in array]

    @property
    def sizes(self) -> tuple[int, int] | None:
        """The number of sequences and of steps, as the call reads them."""
        if self.padded.ndim < 2:
            return None
        first, second = self.padded.shape[:2]
        return (first, second) if self.batch_first else (second, first)


def bars(title: str, lengths: list[int], odd: list[int]) -> Lengths:
    shown = sorted(list(dict.fromkeys([*odd[: _MOST_BARS // 2], *range(len(lengths))]))[:_MOST_BARS])
    return Lengths(
        title if len(shown) == len(lengths) else f"{title} ({len(shown)} of {len(lengths):,})",
        tuple(f"sequence {position}" for position in shown),
        tuple(lengths[position] for position in shown),
        tuple(bar for bar, position in enumerate(shown) if position in odd),
    )
