"""A key padding mask is not a boolean tensor of shape (batch, sequence).

If it fits the data and the layer reads time first, the layer gets `batch_first=True`. A time-first mask is transposed,
and axes of size 1 are dropped. An integer mask becomes boolean with True at the padding: a tokenizer's
`attention_mask` is the other way round, so it is compared with 0 and not merely converted.
"""

from __future__ import annotations

from tensorscope.rules.attention._attention import Attention, attention_of
from tensorscope.rules.attention._padding import as_padding_mask
from tensorscope.scene import Diagnosis, Operand, Proposal, Scene
from tensorscope.source import edits


def diagnose(scene: Scene) -> Diagnosis | None:
    attention = attention_of(scene)
    for role, mask, _, key in attention.masks() if attention else ():
        assert attention
        wanted = key.shape[attention.batch_axis], attention.length(key)
        if "padding" in role and mask.shape != wanted:
            why, proposals = _mend(attention, mask, wanted)
            return Diagnosis(
                f"The padding mask {mask.code} has shape {mask.shape_text}, but {attention.layer.code} needs {wanted}",
                f"The layer reads {key.code} {key.shape_text} as {attention.layout}, and `{role}` is always "
                f"(batch, sequence). {why}".strip(),
                proposals,
                tensors=[mask, key],
                confidence=71,
            )
        if mask.is_integer and scene.says("bool"):
            return _integers(role, mask)
    return None


def _mend(attention: Attention, mask: Operand, wanted: tuple[int, int]) -> tuple[str, list[Proposal]]:
    if mask.shape == wanted[::-1]:
        transpose = Proposal(f"Transpose {mask.code}", [mask.rewrite("transpose")])
        if attention.batch_axis == 0 or _is_padded_along(mask, 0):
            return "This one has the sequence first.", [transpose]
        why = "The mask has the same leading sizes as the data, which seems to have the batch first."
        return why, [attention.make_batch_first()]
    if mask.ndim > 2 and (mask.shape[0], mask.size // max(mask.shape[0], 1)) == wanted and wanted[1] in mask.shape[1:]:
        edit = edits.wrap(mask.site, f"{edits.IT}.flatten(1)")
        template = as_padding_mask(mask) if mask.shape[-1] == wanted[1] else edits.IT
        if template and template != edits.IT:
            edit = edits.wrap(mask.site, template.replace(edits.IT, f"{edits.IT}.flatten(1)"))
        why = "It needs no axes for heads or queries, and is True where there is padding."
        return why, [Proposal(f"Drop the extra axes of {mask.code}", [edit])]
    return "", []


def _is_padded_along(mask: Operand, axis: int) -> bool:
    """Whether every line along this axis is tokens and then padding, and the same is not true of the other axis."""
    flags = mask.array
    if flags is None:
        return False
    marked = flags != 0
    along, across = (marked, marked.T) if axis else (marked.T, marked)
    starts_alike = [bool((lines[:, 0] == lines[0, 0]).all()) for lines in (along, across)]
    one_change = [bool(((lines[:, 1:] != lines[:, :-1]).sum(1) <= 1).all()) for lines in (along, across)]
    return starts_alike[0] and one_change[0] and not (starts_alike[1] and one_change[1])


def _integers(role: str, mask: Operand) -> Diagnosis:
    template = as_padding_mask(mask) if "padding" in role else _blocked(mask)
    kept = template is not None and "==" in template
    which = " Here 1 marks what to keep, so the mask must be inverted: `.bool()` would hide it all." * kept
    return Diagnosis(
        f"The mask {mask.code} is {mask.dtype}, but `{role}` must be boolean",
        f"In PyTorch's attention layers, True marks a position to ignore, such as padding.{which}",
        [Proposal(f"Make {mask.code} True at the positions to ignore", [edits.wrap(mask.site, template)])]
        if template
        else (),
        tensors=[mask],
        confidence=71,
    )


def _blocked(mask: Operand) -> str | None:
    """A position may always attend to itself, so the diagonal shows which value means "allowed"."""
    flags = mask.array
    if flags is None or mask.ndim != 2:
        return None
    return f"{edits.IT} == 0" if flags.diagonal().all() else None if flags.diagonal().any() else f"{edits.IT}.bool()"
