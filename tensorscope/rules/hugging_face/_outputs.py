"""An output object's fields, as a tree."""

from __future__ import annotations

from collections.abc import Iterator

from tensorscope.report import Row, Table
from tensorscope.rules.hugging_face._objects import fields_of
from tensorscope.scene import Operand
from tensorscope.wording import counted


def field_tree(output: Operand) -> Table:
    """Fields that are no tensors are marked."""
    return Table(f"Fields of {output.type_name}", ("field", "holds"), tuple(_rows(output, 0)))


def _rows(output: Operand, depth: int) -> Iterator[Row]:
    for name, field in fields_of(output).items():
        held = field.type_name + (f" of {counted(len(field.members), 'member')}" if field.is_sequence else "")
        yield Row(
            (name, f"{field.dtype} {field.shape_text}" if field.is_tensor else held), not field.is_tensor, None, depth
        )
        yield from _rows(field, depth + 1) if depth < 3 else ()
