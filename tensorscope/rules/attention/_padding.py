"""Which way round a padding mask is."""

from __future__ import annotations

from tensorscope.scene import Operand
from tensorscope.source.edits import IT


def as_padding_mask(mask: Operand) -> str | None:
    """A template that makes a (batch, sequence) mask True at the padding. None if its values do not show where that is.

    Padding is taken to follow the tokens, so whatever every row starts with marks a real token.
    """
    flags = mask.array
    if flags is None or not flags.size or not ((flags == 0) | (flags == 1)).all():
        return IT if mask.is_float else None
    first = flags[..., 0]
    if first.all():
        return f"~{IT}" if mask.dtype == "bool" else f"{IT} == 0"
    return None if first.any() else IT if mask.dtype == "bool" else f"{IT}.bool()"
