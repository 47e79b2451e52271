"""The operation and operands of a failing expression that is not a call."""

from __future__ import annotations

import ast

from tensorscope.scene import Frame, Operation, Probe

_SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.MatMult: "@",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
    ast.USub: "-",
    ast.UAdd: "+",
    ast.Invert: "~",
}


def syntax_operation(frame: Frame, probe: Probe) -> Operation:
    site = frame.site
    kind, name, parts = _read(frame)
    arguments = {role: probe.evaluate(site.at(node)) for role, node in parts.items()}
    library = next((operand.framework for operand in arguments.values() if operand.is_tensor), "builtins")
    return Operation(kind, name, library, site, arguments)


def _read(frame: Frame) -> tuple[str, str, dict[str, ast.AST]]:
    node, statement = frame.site.node, frame.site.statement.node
    if frame.use != "evaluate":
        return ("truth", "bool", {"input": node}) if frame.use == "test" else ("iterate", "iter", {"input": node})
    match node:
        case ast.BinOp(left=left, op=op, right=right) | ast.AugAssign(target=left, op=op, value=right):
            symbol = _SYMBOLS[type(op)] + ("=" if isinstance(node, ast.AugAssign) else "")
            return "matmul" if isinstance(op, ast.MatMult) else "elementwise", symbol, {"left": left, "right": right}
        case ast.Compare(left=left, ops=[comparison, *_], comparators=[right, *_]):
            kind = "contains" if isinstance(comparison, ast.In | ast.NotIn) else "elementwise"
            return kind, _SYMBOLS.get(type(comparison), "is"), {"left": left, "right": right}
        case ast.UnaryOp(op=unary, operand=operand):
            return "unary", _SYMBOLS.get(type(unary), "not"), {"input": operand}
        case ast.FormattedValue(value=value):
            return "to_scalar", "format", {"input": value}
        case ast.Subscript(value=value, slice=index, ctx=ast.Store()) if isinstance(
            statement, ast.Assign | ast.AugAssign
        ):
            return "store", "[]=", {"input": value, "index": index, "value": statement.value}
        case ast.Subscript(value=value, slice=index):
            return "index", "[]", {"input": value, "index": index}
        case ast.Attribute(value=value, attr=name):
            return "attribute", name, {"input": value}
        case ast.Tuple(ctx=ast.Store()) | ast.List(ctx=ast.Store()) if isinstance(statement, ast.Assign):
            return "unpack", "=", {"input": statement.value}
        case ast.Tuple(ctx=ast.Store()) | ast.List(ctx=ast.Store()) if isinstance(statement, ast.For):
            return "unpack", "for", {"input": statement.iter}
    return "statement", type(node).__name__.lower(), {}
