"""A place in the source: a node, its unit, and the call that led there."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from tensorscope.report import Excerpt, Location
from tensorscope.source.unit import Unit
from tensorscope.wording import code

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_EXCERPT_CHARACTERS = 400


@dataclass(frozen=True)
class Site:
    """`caller` is the call through which the enclosing function was entered, where that is known."""

    unit: Unit
    node: ast.AST
    caller: Site | None = field(default=None, compare=False)

    def at(self, node: ast.AST) -> Site:
        return Site(self.unit, node, self.caller)

    @property
    def span(self) -> tuple[int, int] | None:
        return self.unit.span(self.node)

    @property
    def text(self) -> str:
        span = self.span
        return self.unit.raw[span[0] : span[1]] if span else ast.unparse(self.node)

    @property
    def code(self) -> str:
        """The text in backticks, for a message."""
        return code(self.text)

    @property
    def parent(self) -> Site | None:
        node = self.unit.parents.get(self.node)
        return self.at(node) if node else None

    def ancestors(self) -> Iterator[Site]:
        """This site, then each node around it."""
        site: Site | None = self
        while site:
            yield site
            site = site.parent

    def enclosing(self, *kinds: type[ast.AST]) -> Site | None:
        node: ast.AST | None = self.node
        while node is not None and not isinstance(node, kinds):
            node = self.unit.parents.get(node)
        return self.at(node) if node else None

    @property
    def statement(self) -> Site:
        return self.enclosing(ast.stmt) or self

    @property
    def scope(self) -> Site:
        """The function around this site, or the whole unit."""
        return (self.parent and self.parent.enclosing(*FUNCTIONS)) or self.at(self.unit.tree)

    def contains(self, other: Site) -> bool:
        return any(site.node is self.node for site in other.ancestors())

    def find(self, *kinds: type[ast.AST]) -> list[Site]:
        """The nodes of these kinds within this one, itself included, in source order."""

        def search() -> list[ast.AST]:
            found = (node for node in ast.walk(self.node) if isinstance(node, kinds))
            return sorted(found, key=lambda node: self.at(node).start)

        return [self.at(node) for node in self.unit.cached((self.node, kinds), search)]

    @property
    def start(self) -> tuple[int, int]:
        return getattr(self.node, "lineno", 0), getattr(self.node, "col_offset", 0)

    @property
    def end(self) -> tuple[int, int]:
        return getattr(self.node, "end_lineno", 0), getattr(self.node, "end_col_offset", 0)

    @property
    def callee(self) -> Site | None:
        return self.at(self.node.func) if isinstance(self.node, ast.Call) else None

    @property
    def called(self) -> str | None:
        """The last name of what a call calls: `view` for `x.view(3)`."""
        func = self.node.func if isinstance(self.node, ast.Call) else None
        return func.attr if isinstance(func, ast.Attribute) else func.id if isinstance(func, ast.Name) else None

    @property
    def receiver(self) -> Site | None:
        """What stands before the dot of a call: `x` for `x.view(3)`."""
        func = self.node.func if isinstance(self.node, ast.Call) else None
        return self.at(func.value) if isinstance(func, ast.Attribute) else None

    def argument(self, position: int | None, name: str | None = None) -> Site | None:
        """The argument of a call that is given at `position` or by `name`."""
        if not isinstance(self.node, ast.Call):
            return None
        for keyword in self.node.keywords:
            if name is not None and keyword.arg == name:
                return self.at(keyword.value)
        if position is None or position >= len(self.node.args):
            return None
        starred = any(isinstance(argument, ast.Starred) for argument in self.node.args[: position + 1])
        return None if starred else self.at(self.node.args[position])

    @property
    def literal(self) -> object:
        """The value of a literal, else None."""
        try:
            return ast.literal_eval(self.node)
        except (ValueError, TypeError):
            return None

    @property
    def location(self) -> Location:
        span = self.span
        start, end = (self.unit.position(span[0]), self.unit.position(span[1])) if span else (self.start, self.start)
        return Location(self.unit.label, self.unit.cell_id, *start, *end)

    @property
    def where(self) -> str:
        """As in "cell 3, line 8"."""
        return f"{self.unit.label}, line {self.location.line}"

    @property
    def excerpt(self) -> Excerpt:
        place, most = self.location, _EXCERPT_CHARACTERS
        if self.span is None:
            return Excerpt("", self.text[:most], "")
        before = self.unit.raw_lines[place.line - 1][: place.column].lstrip()
        after = self.unit.raw_lines[place.end_line - 1][place.end_column :].rstrip()
        focus = self.text if len(self.text) <= most else f"{self.text[:most]}…"
        return Excerpt(before[-most:], focus, after[:most])
