"""A mask of numbers is used where True and False are needed.

`masked_fill`, `masked_select`, `where`, `~`, `&` and `|` take booleans. A mask of zeros and ones is cast.
One whose ones mark the positions to keep, as attention masks do, is compared with 0 instead, because
`masked_fill` overwrites where the mask is True. Other values get no fix.
"""

from __future__ import annotations

import re

from tensorscope.scene import Diagnosis, Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.wording import code, listed, number_text

_KEEPS = re.compile(r"keep|valid|attention_mask|real|visible|allowed|non_?pad|not_?pad|tril|!=")
_HIDES = re.compile(r"pad|drop|hid(e|den)|ignore|invalid|missing|future|triu")
_SUPPRESSING = -1e3


def diagnose(scene: Scene) -> Diagnosis | None:
    operation = scene.operation
    if not scene.says("boolean", "booltensor", "bitwise_"):
        return None
    if operation.name in ("~", "&", "|", "^", "&=", "|="):
        masks = [tensor for tensor in operation.tensors if tensor.is_float]
    else:
        given = operation.tensor("mask") if operation.kind == "masked_fill" else operation.tensor("condition")
        masks = [given] if given and given.dtype != "bool" else []
    if not masks:
        return None
    mask = masks[0]
    headline = f"{code(operation.name)} needs a boolean mask, but {mask.code} is {mask.dtype}"
    if not all(map(_is_binary, masks)):
        span = f", from {number_text(mask.stats.min or 0)} to {number_text(mask.stats.max or 0)}" if mask.stats else ""
        cause = f"{mask.code} holds more than zeros and ones{span}. Compare it with something to say what is meant."
        return Diagnosis(headline, cause)
    cause = f"{mask.code} has shape {mask.shape_text} and holds numbers, not True and False."
    cast = Proposal(f"Cast {listed(m.code for m in masks)} to bool", [m.rewrite("cast", dtype="bool") for m in masks])
    keeps = _ones_are_kept(scene, mask) if operation.name.startswith("masked_fill") else False
    if keeps is None:
        cause += " The positions that are True get overwritten: use `.bool()` to hide the ones, or `== 0` to keep them."
        return Diagnosis(headline, cause)
    if not keeps:
        return Diagnosis(headline, cause, [cast])
    cause += " Its ones seem to mark the positions to keep, while `masked_fill` overwrites those that are True."
    return Diagnosis(
        headline, cause, [Proposal(f"Fill where {mask.code} is 0", [edits.wrap(mask.site, f"{edits.IT} == 0")])]
    )


def _is_binary(mask: Operand) -> bool:
    return mask.array is None or bool(((mask.array == 0) | (mask.array == 1)).all())


def _ones_are_kept(scene: Scene, mask: Operand) -> bool | None:
    """None if it could be either."""
    fill = scene.operation.setting("value")
    suppresses = isinstance(fill, int | float) and fill <= _SUPPRESSING
    array = mask.array
    if array is not None and array.ndim and array.size and array.any() and not array.all():
        # Padding and the future come last, so a sequence starts with positions to keep.
        falls, rises = (array[..., 1:] <= array[..., :-1]).all(), (array[..., 1:] >= array[..., :-1]).all()
        if suppresses and (falls != rises):
            return bool(falls)
    for site in mask.trail[:6]:
        text = site.text.lower()
        if text.startswith(("1 -", "1.0 -", "(1 -")):
            break
        keeps, hides = _KEEPS.search(text), _HIDES.search(text)
        if keeps or hides:
            return bool(keeps) and "invalid" not in text
    return None if suppresses else False
