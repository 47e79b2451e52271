"""What the lines after an expression do with its value."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from tensorscope.scene import Scene
from tensorscope.source.site import Site


def everywhere(scene: Scene, *kinds: type[ast.AST]) -> Iterator[Site]:
    """The nodes of these kinds in every cell that was run."""
    for unit in scene.origins.notebook.cells:
        yield from Site(unit, unit.tree).find(*kinds)


def words(text: str) -> set[str]:
    """The lower-case words in source text: `valLoss_sum` has val, loss and sum."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)}


def assigned_name(value: Site) -> Site | None:
    """The `a` of `a = value`."""
    match value.parent and value.parent.node:
        case ast.Assign(targets=[ast.Name() | ast.Attribute() as target]):
            return value.at(target)
    return None


def home(name: Site) -> Site:
    """The code that shares a name: its function or cell, or its whole class for `self.total`."""
    return (name.text.startswith("self.") and name.enclosing(ast.ClassDef)) or name.scope


def later_reads(name: Site) -> list[Site]:
    """Where a name is read after the statement that holds `name`, or by another method of its class."""
    return [
        site
        for site in home(name).find(type(name.node))
        if (site.start >= name.statement.end or isinstance(name.node, ast.Attribute))
        and isinstance(getattr(site.node, "ctx", None), ast.Load)
        and site.text == name.text
        and site.statement != name.statement
    ]


def method_call(receiver: Site) -> Site | None:
    """The call `receiver.method(...)`, if that is how `receiver` is used."""
    call = receiver.parent and receiver.parent.parent
    return call if call and call.receiver == receiver else None


def chain_end(site: Site) -> Site:
    """The whole of `site.a().b()`."""
    while call := method_call(site):
        site = call
    return site


def appending(value: Site) -> Site | None:
    """The call `items.append(value)`."""
    call = value.parent
    return call if call and call.called == "append" and call.argument(0) == value else None
