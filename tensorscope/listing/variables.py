"""The report on a notebook's tensors and their memory."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from typing import Any

from tensorscope import limits
from tensorscope.analysis import Analysis, weakly
from tensorscope.describe import Reader
from tensorscope.introspect import short_name
from tensorscope.listing.tree import Node, Tree
from tensorscope.listing.value import memory_of
from tensorscope.memory import promptly_freed
from tensorscope.render.phrases import bytes_text
from tensorscope.report import Report, Row, Table
from tensorscope.wording import code, counted, listed

_HOLDERS_LISTED = 40


@promptly_freed()
def report_on_variables(variables: Mapping[str, Any], deadline: limits.Deadline) -> Analysis:
    """Largest first. Models and containers get a row each, with the tensors that they hold."""
    held, omitted = _holdings(variables, deadline)
    direct = [tensors[0] for name, tensors in held.items() if tensors[0].name == name]
    shown, reader = direct[: limits.TENSORS_LISTED], Reader()
    for node in shown:
        assert node.facts
        node.entry = reader.entry(node.name, node.value, node.facts, "operand", "live", pictured=False)
    others = [name for name, tensors in held.items() if tensors[0] not in shown]
    rows = tuple(
        Row((code(name), short_name(type(variables[name])), f"{len(held[name]):,}", bytes_text(memory_of(held[name]))))
        for name in others[:_HOLDERS_LISTED]
    )
    if others[_HOLDERS_LISTED:]:
        omitted.append(f"{counted(len(others) - _HOLDERS_LISTED, 'smaller variable')} not listed.")
    evidence = (
        (Table("Other variables that hold tensors", ("name", "type", "tensors", "memory"), rows),) if rows else ()
    )
    entries = tuple(node.entry for node in shown if node.entry)
    report = Report("values", _title(held), entries, evidence=evidence, omitted=tuple(omitted))
    return Analysis(report, {}, [weakly(node.value) for node in shown])


def _holdings(variables: Mapping[str, Any], deadline: limits.Deadline) -> tuple[dict[str, list[Node]], list[str]]:
    held, omitted = {}, []
    for position, (name, value) in enumerate(variables.items()):
        if deadline.left <= 0:
            omitted.append(f"{counted(len(variables) - position, 'variable')} not looked at: time ran out.")
            break
        tree = Tree(name, value, asked_for=False)
        if tensors := tree.tensors(with_parts=False):
            held[name] = tensors
            omitted += [] if tree.complete else [f"{code(name)} holds more than was counted."]
    return dict(sorted(held.items(), key=lambda pair: -memory_of(pair[1]))), omitted


def _title(held: Mapping[str, list[Node]]) -> str:
    distinct = {id(node.value): node for tensors in held.values() for node in tensors}
    by_device = collections.defaultdict(list)
    for node in distinct.values():
        by_device[node.facts and node.facts.device].append(node)
    totals = listed(f"{bytes_text(memory_of(nodes))} on {device}" for device, nodes in by_device.items())
    return (
        f"The notebook holds {counted(len(distinct), 'tensor')}: {totals}" if held else "The notebook holds no tensors"
    )
