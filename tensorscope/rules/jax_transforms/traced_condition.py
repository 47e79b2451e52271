"""Python's `if`, `while`, `and` or `max` tests a value that JAX is tracing.

A flag that the caller gives as a Python value is marked as static. A choice between values becomes `jnp.where`, or
`lax.cond` where the branch not taken could put NaN into a gradient. Loops and branches that do more than choose a
value are explained, and left to you.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from tensorscope.rules.jax_transforms._tracing import JAX, JNP, TRACING, jitted, made_static, traced_arguments
from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.site import Site
from tensorscope.source.unit import Patch

_UNDEFINED_SOMEWHERE = ("sqrt", "log", "log1p", "log2", "log10", "arccos", "arcsin", "norm")
_EXTREMES = {"max": "maximum", "min": "minimum"}

_Select = Callable[[str, str, str], str]


def diagnose(scene: Scene) -> Diagnosis | None:
    if scene.error_name != "TracerBoolConversionError":
        return None
    site = scene.site
    branch = next((around for around in site.ancestors() if _is_test_of(around, site)), None)
    keyword = {ast.While: "while", ast.Assert: "assert"}.get(type(branch.node), "if") if branch else site.called
    advice = {
        "while": "A loop that depends on values needs `lax.while_loop`.",
        "assert": "Make the check outside the compiled function.",
    }.get(keyword or "", "A choice that depends on values has to be made by JAX, with `jnp.where` or `lax.cond`.")
    compiled = jitted(scene)
    test = branch.at(branch.node.test) if branch else site  # type: ignore[attr-defined]
    arguments = traced_arguments(scene, test, compiled.function) if compiled else {}
    kinds = {type(operand.value) if operand else None for operand in arguments.values()}
    static = [made_static(compiled, list(arguments))] if compiled and kinds and kinds <= {bool, int} else []
    rewritten = list(_rewrites(site, branch))
    return Diagnosis(
        f"Python's `{keyword or 'bool'}` needs the value of {site.code}, which JAX is tracing",
        f"{TRACING} So Python cannot tell whether the condition {site.code} is true. {advice}",
        [*static, *rewritten] if kinds == {bool} else [*rewritten, *static],
        confidence=90,
    )


def _is_test_of(around: Site, site: Site) -> bool:
    node = around.node
    return isinstance(node, ast.If | ast.IfExp | ast.While | ast.Assert) and around.at(node.test).contains(site)


def _rewrites(site: Site, branch: Site | None) -> Iterator[Proposal]:
    if site.called in _EXTREMES and not site.receiver and site.argument(1) and not site.argument(2):
        name = _EXTREMES[site.called]
        yield Proposal(f"Use `jnp.{name}`", [edits.replace(site.callee, f"{JNP}.{name}")])
    elif branch is None:
        logic = site.enclosing(ast.BoolOp)
        if logic and all(isinstance(part, ast.Compare) for part in getattr(logic.node, "values", [])):
            yield Proposal("Combine the conditions with `&` and `|`", [edits.replace(logic, _condition(logic))])
    elif isinstance(branch.node, ast.If | ast.IfExp):
        ways: list[tuple[str, _Select]] = [
            ("`jnp.where`", lambda test, yes, no: f"{JNP}.where({test}, {yes}, {no})"),
            ("`lax.cond`", lambda test, yes, no: f"{JAX}.lax.cond({test}, lambda: {yes}, lambda: {no})"),
        ]
        for name, select in reversed(ways) if _may_give_nan(branch) else ways[:1]:
            yield Proposal(f"Choose with {name}", [_selection(branch, select)])


def _may_give_nan(branch: Site) -> bool:
    around = branch.scope if isinstance(branch.node, ast.If) else branch
    divisors = (part.node.right for part in around.find(ast.BinOp) if isinstance(part.node.op, ast.Div))  # type: ignore[attr-defined]
    risky = any(call.called in _UNDEFINED_SOMEWHERE for call in around.find(ast.Call))
    return risky or any(not isinstance(divisor, ast.Constant) for divisor in divisors)


def _condition(test: Site) -> str:
    match test.node:
        case ast.BoolOp(op=op, values=parts):
            return (" & " if isinstance(op, ast.And) else " | ").join(f"({_condition(test.at(p))})" for p in parts)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return f"{JNP}.logical_not({_condition(test.at(operand))})"
        case ast.Compare(left=left, ops=[_, _, *_] as ops, comparators=others):
            links = zip([left, *others], ops, others, strict=False)
            return " & ".join(f"({ast.unparse(ast.Compare(a, [op], [b]))})" for a, op, b in links)
    return test.text


def _selection(branch: Site, select: _Select) -> edits.Edit:
    node = branch.node
    if isinstance(node, ast.IfExp):
        return edits.replace(branch, _value(branch, select))
    assert isinstance(node, ast.If)
    block = next(part for _, part in ast.iter_fields(branch.unit.parents[node]) if type(part) is list and node in part)
    following = block[block.index(node) :]
    if branch.text.startswith("elif"):
        return edits.IMPOSSIBLE
    if returned := _returned(branch, following, select):
        text, last = f"return {returned}", next((line for line in following if _always_returns(line)), node)
    elif assigned := _assigned(branch, [node], select):
        text, last = "{} = {}".format(*assigned), node
    else:
        return edits.IMPOSSIBLE
    start, end = branch.span, branch.at(last).span
    if not start or not end:
        return edits.IMPOSSIBLE
    margin = branch.unit.newline + " " * branch.location.column
    replaced = branch.unit.raw[start[0] : end[1]].splitlines()
    comments = "".join(f"#{line.partition('#')[2]}{margin}" for line in replaced if "#" in line)
    return edits.Edit(branch.unit, (Patch(start[0], end[1], comments + text),))


def _value(site: Site, select: _Select) -> str:
    if isinstance(node := site.node, ast.IfExp):
        yes, no = _value(site.at(node.body), select), _value(site.at(node.orelse), select)
        return select(_condition(site.at(node.test)), yes, no)
    return f"({site.text})" if isinstance(node, ast.Tuple) and not site.text.startswith("(") else site.text


def _always_returns(line: ast.stmt) -> bool:
    if isinstance(line, ast.If):
        return bool(line.orelse) and _always_returns(line.body[-1]) and _always_returns(line.orelse[-1])
    return isinstance(line, ast.Return)


def _returned(place: Site, block: list[ast.stmt], select: _Select) -> str | None:
    """One expression for a block that does nothing but choose what to return."""
    match block:
        case [ast.Return(value=ast.expr() as value), *_]:
            return _value(place.at(value), select)
        case [ast.If(test=test, body=body, orelse=orelse), *rest]:
            yes, no = _returned(place, body, select), _returned(place, orelse or rest, select)
            return select(_condition(place.at(test)), yes, no) if yes and no else None
    return None


def _assigned(place: Site, block: list[ast.stmt], select: _Select) -> tuple[str, str] | None:
    """The name and the value, for a block that does nothing but choose what one name becomes."""
    match block:
        case [ast.Assign(targets=[ast.Name(id=name)], value=value)]:
            return name, _value(place.at(value), select)
        case [ast.AugAssign(target=ast.Name(id=name) as target, op=op, value=value)]:
            return name, ast.unparse(ast.BinOp(target, op, value))
        case [ast.If(test=test, body=body, orelse=orelse)] if yes := _assigned(place, body, select):
            no = _assigned(place, orelse, select) if orelse else (yes[0], yes[0])
            return (yes[0], select(_condition(place.at(test)), yes[1], no[1])) if no and no[0] == yes[0] else None
    return None
