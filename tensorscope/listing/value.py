"""The report on one value."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from tensorscope import limits
from tensorscope.analysis import Analysis, weakly
from tensorscope.describe import HEATMAPS, Reader
from tensorscope.introspect import short_name
from tensorscope.listing.outline import outline
from tensorscope.listing.tree import Node, Tree
from tensorscope.memory import promptly_freed
from tensorscope.render.phrases import bytes_text
from tensorscope.report import Report, Tensor
from tensorscope.wording import code, counted, listed, shape_text

_ALL_LISTED = 8


@promptly_freed()
def report_on(name: str, value: Any, deadline: limits.Deadline) -> Analysis:
    tree = Tree(name, value, asked_for=True)
    tensors = tree.tensors(with_parts=True)
    omitted = _read(tensors, deadline)
    if not tree.complete:
        omitted.append(f"Only the first {limits.MEMBERS_READ:,} members and {limits.NESTING} levels were looked at.")
    shown = _representatives(tree.root, tensors)
    reader = Reader()
    entries = tuple(_entry(node, reader if position < HEATMAPS else None) for position, node in enumerate(shown))
    all_shown = len(shown) >= len(tree.nodes) - 1 and bool(shown) and not (tree.root.facts and tree.root.children)
    evidence = () if all_shown and tree.complete else (outline(tree),)
    report = Report("values", _title(tree), entries, evidence=evidence, omitted=tuple(omitted))
    return Analysis(report, {}, [weakly(node.value) for node in shown])


def memory_of(tensors: list[Node]) -> int:
    return sum(known.nbytes or 0 for node in tensors if (known := node.entry or node.facts))


def _read(tensors: list[Node], deadline: limits.Deadline) -> list[str]:
    """Every tensor is read, not only those that get a row, so that no NaN goes unmentioned."""
    reader = Reader()
    for position, node in enumerate(tensors):
        if position and deadline.left <= 0:
            unread = counted(len(tensors) - position, "tensor")
            return [f"The values of {unread} were not read: the limit is {deadline.seconds:g} s."]
        assert node.facts
        node.entry = reader.entry(node.name, node.value, node.facts, "operand", "live", pictured=position == 0)
        node.marked = node.marked or _not_finite(node)
    return []


def _not_finite(node: Node) -> bool:
    stats = node.entry and node.entry.stats
    return bool(stats and (stats.nan or stats.inf))


def _stands_alone(node: Node) -> bool:
    """False for a container, and for a DataFrame that has values only column by column."""
    return node.entry is not None and (node.entry.stats is not None or not node.children)


def _representatives(root: Node, tensors: list[Node]) -> list[Node]:
    """Marked tensors first. Of many, one for each shape."""
    if _stands_alone(root):
        return [root]
    read = sorted((node for node in tensors if _stands_alone(node)), key=lambda node: not node.marked)
    if len(read) <= _ALL_LISTED:
        return read
    kinds: dict[object, Node] = {}
    for node in read:
        assert node.facts
        kinds.setdefault((node.facts.shape, node.facts.dtype, node.marked), node)
    return list(kinds.values())[:_ALL_LISTED]


def _entry(node: Node, picturing: Reader | None) -> Tensor:
    entry = node.entry
    assert entry and node.facts
    if picturing and entry.stats and not entry.heatmap:
        entry = picturing.entry(node.name, node.value, node.facts, "operand", "live", pictured=True)
    return replace(entry, remarks=(*entry.remarks, node.remark)) if node.remark else entry


def _title(tree: Tree) -> str:
    root, whole = tree.root, tree.tensors(with_parts=False)
    name, kind = code(root.name), short_name(type(root.value))
    shape = shape_text(root.entry.shape or ()) if root.entry else ""
    if root.entry and _stands_alone(root):
        return f"{name}: {shape} {root.entry.dtype}, {root.entry.summary}"
    if not whole:
        return f"{name}: {kind}, with no tensors"
    broken = [code(node.name) for node in tree.tensors(with_parts=True) if _not_finite(node)]
    warning = f"; NaN or Inf in {listed(broken, 2)}" if broken else ""
    size = f"of shape {shape}" if shape else f"with {counted(len(whole), 'tensor')}, {bytes_text(memory_of(whole))}"
    return f"{name}: {kind} {size}{warning}"
