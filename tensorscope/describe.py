"""From operands to the tensor entries of a report."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from tensorscope import limits
from tensorscope.faults import contained
from tensorscope.report import Location, Role, Tensor
from tensorscope.scene import Operand
from tensorscope.wording import counted, shortened

_WITH_HEATMAPS = 4
_SHAPES_PER_COLLECTION = 6


@dataclass
class TensorList:
    """Collects entries in order, once for each value. `operands[i]` is what `entries[i]` describes."""

    entries: list[Tensor] = field(default_factory=list)
    operands: list[Operand] = field(default_factory=list)
    left_out: int = 0

    def add(self, operand: Operand, role: Role, clashes: Sequence[int] = ()) -> None:
        for shown, remark in _tensors_in(operand, role):
            if any(shown.value is other.value and (shown.known or shown.expr == other.expr) for other in self.operands):
                continue
            if len(self.entries) >= limits.TENSORS_LISTED:
                self.left_out += 1
                continue
            pictured = role != "scope" and sum(entry.heatmap is not None for entry in self.entries) < _WITH_HEATMAPS
            entry = _entry(shown, role, pictured)
            remarks = (remark, *entry.remarks) if remark else entry.remarks
            axes = tuple(axis % shown.ndim for axis in clashes if shown.ndim)
            self.entries.append(replace(entry, clashing_axes=axes, remarks=remarks, made_in=_made_in(operand)))
            self.operands.append(shown)


def _tensors_in(operand: Operand, role: Role, depth: int = 0) -> Iterator[tuple[Operand, str]]:
    """The operand itself or, of a collection, one member for each distinct shape."""
    if operand.is_tensor or (not operand.known and role == "operand" and not depth):
        yield operand, ""
        return
    members = operand.members if depth < 3 else []
    groups = collections.defaultdict(list)
    for member in members:
        groups[member.shape, member.dtype, member.device, member.is_tensor].append(member)
    for (*_, is_tensor), group in list(groups.items())[:_SHAPES_PER_COLLECTION]:
        if is_tensor and len(members) > 2 and len(group) > 1:
            yield group[0], f"like {counted(len(group) - 1, 'other member')}"
        else:
            yield from (found for member in group[:2] for found in _tensors_in(member, role, depth + 1))


def _made_in(operand: Operand) -> Location | None:
    with contained("finding an origin"):
        bound = operand.site and operand.probe.origins.binding(operand.site)
        return (bound.value or bound.target).location if bound else None
    return None


def _entry(operand: Operand, role: Role, pictured: bool) -> Tensor:
    name = shortened(operand.expr, 120)
    if operand.facts is None:
        return Tensor(name, None, None, None, role, "unknown", summary="unknown: getting it would run your code")
    shape = tuple(size if size >= 0 else None for size in operand.shape)
    entry = Tensor(name, shape, operand.dtype, operand.device, role, operand.seen, nbytes=operand.facts.nbytes)
    with contained("reading values"):
        from tensorscope.values.heatmap import heatmap
        from tensorscope.values.statistics import histogram, summary

        array, stats = operand.array, operand.stats
        if array is not None and stats is not None:
            entry = replace(entry, stats=stats, summary=summary(stats, operand.size), histogram=histogram(array, stats))
            return replace(entry, heatmap=heatmap(array) if pictured else None)
    return replace(entry, summary="values not read")
