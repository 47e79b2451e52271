"""Rewriting branches that only assign or return as one statement in which JAX chooses."""

from __future__ import annotations

import ast
import copy
import functools
from dataclasses import dataclass

from tensorscope.rules.jax_transforms._tracing import JAX, JNP
from tensorscope.source import edits
from tensorscope.source.bindings import Binding, binding_of
from tensorscope.source.origins import Origins
from tensorscope.source.site import COMPREHENSIONS, Site
from tensorscope.source.unit import Patch

_RETURNED = "return"
_LONGEST_STATEMENT = 240

_Values = dict[str, ast.expr]


class _MoreThanAChoice(Exception):
    pass


def elementwise(test: ast.expr) -> ast.expr:
    """A condition without `and`, `or`, `not` or a chained comparison."""
    match test:
        case ast.BoolOp(op=op, values=parts):
            joint = ast.BitAnd() if isinstance(op, ast.And) else ast.BitOr()
            return functools.reduce(lambda left, right: ast.BinOp(left, joint, right), map(elementwise, parts))
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _call(f"{JNP}.logical_not", elementwise(operand))
        case ast.Compare(left=left, ops=[_, _, *_] as ops, comparators=others):
            links = zip([left, *others], ops, others, strict=False)
            return elementwise(ast.BoolOp(ast.And(), [ast.Compare(a, [op], [b]) for a, op, b in links]))
    return test


def _call(function: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(function), list(arguments), [])


class _Inliner(ast.NodeTransformer):
    def __init__(self, values: _Values) -> None:
        self.values = values

    def visit(self, node: ast.AST) -> ast.AST:
        if self.values and isinstance(node, (ast.Lambda, *COMPREHENSIONS)):
            raise _MoreThanAChoice  # its own names could hide those being replaced
        return self.values.get(node.id, node) if isinstance(node, ast.Name) else self.generic_visit(node)


@dataclass(frozen=True)
class Choice:
    """`lazy` spells it with `lax.cond`, which computes only the branch that is taken."""

    branch: Site
    origins: Origins
    lazy: bool

    def edit(self) -> edits.Edit:
        branch, node = self.branch, self.branch.node
        try:
            if isinstance(node, ast.IfExp):
                return edits.replace(branch, ast.unparse(self._value(node, {})))
            lines = self._statements()
            values = self._run(lines, {})
        except _MoreThanAChoice:
            return edits.IMPOSSIBLE
        start, end = branch.span, branch.at(lines[-1]).span
        left = "return" if _RETURNED in values else f"{', '.join(values)} ="
        text = f"{left} {', '.join(map(ast.unparse, values.values()))}"
        if not (start and end and values) or branch.text.startswith("elif") or len(text) > _LONGEST_STATEMENT:
            return edits.IMPOSSIBLE
        margin = branch.unit.newline + " " * branch.location.column
        replaced = branch.unit.raw[start[0] : end[1]].splitlines()
        comments = "".join(f"#{line.partition('#')[2]}{margin}" for line in replaced if "#" in line)
        return edits.Edit(branch.unit, (Patch(start[0], end[1], comments + text),))

    def _statements(self) -> list[ast.stmt]:
        """After an early return, the rest of the block is the other branch."""
        node = self.branch.node
        fields = ast.iter_fields(self.branch.unit.parents[node])
        block: list[ast.stmt] = next(part for _, part in fields if type(part) is list and node in part)
        first = block.index(node)  # type: ignore[arg-type]
        return block[first:] if self.branch.find(ast.Return) else block[first : first + 1]

    def _run(self, lines: list[ast.stmt], values: _Values) -> _Values:
        """What each name holds afterwards, in terms of the names before. Or else what is returned."""
        for position, line in enumerate(lines):
            match line:
                case ast.Return(value=ast.expr() as value):
                    return {_RETURNED: self._value(value, values)}
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    values = {**values, name: self._value(value, values)}
                case ast.AugAssign(target=ast.Name(id=name), op=op, value=value):
                    values = {**values, name: self._value(ast.BinOp(ast.Name(name), op, value), values)}
                case ast.If(test=test, body=body, orelse=orelse) if self.branch.at(line).find(ast.Return):
                    ends = [
                        self._run([*side, *lines[position + 1 :]], values).get(_RETURNED) for side in (body, orelse)
                    ]
                    if ends[0] is None or ends[1] is None:
                        raise _MoreThanAChoice
                    return {_RETURNED: self._select(self._value(test, values), ends[0], ends[1])}
                case ast.If(test=test, body=body, orelse=orelse):
                    values = self._merged(self._value(test, values), self._run(body, values), self._run(orelse, values))
                case _:
                    raise _MoreThanAChoice
        return values

    def _merged(self, test: ast.expr, yes: _Values, no: _Values) -> _Values:
        """A name that only one side knows was a temporary of that side."""
        notebook = self.origins.notebook
        kept = (
            name
            for name in yes | no
            if (name in yes and name in no) or self._is_local(binding_of(notebook, name, self.branch))
        )
        return {name: self._select(test, yes.get(name, ast.Name(name)), no.get(name, ast.Name(name))) for name in kept}

    def _is_local(self, bound: Binding | None) -> bool:
        return bound is not None and bound.target.scope == self.branch.scope

    def _value(self, node: ast.expr, values: _Values) -> ast.expr:
        if isinstance(node, ast.IfExp):
            return self._select(*(self._value(part, values) for part in (node.test, node.body, node.orelse)))
        inlined = _Inliner(values).visit(copy.deepcopy(node))
        assert isinstance(inlined, ast.expr)
        return inlined

    def _select(self, test: ast.expr, yes: ast.expr, no: ast.expr) -> ast.expr:
        if yes is no:
            return yes
        if self.lazy:
            nothing = ast.arguments([], [], None, [], [], None, [])
            return _call(f"{JAX}.lax.cond", elementwise(test), ast.Lambda(nothing, yes), ast.Lambda(nothing, no))
        if isinstance(yes, ast.Tuple) and isinstance(no, ast.Tuple) and len(yes.elts) == len(no.elts):
            return ast.Tuple([self._select(test, *pair) for pair in zip(yes.elts, no.elts, strict=True)])
        return _call(f"{JNP}.where", elementwise(test), yes, no)
