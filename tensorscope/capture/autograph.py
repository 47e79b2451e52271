"""From code that TensorFlow's AutoGraph generated for a `tf.function` back to the code that the user wrote."""

from __future__ import annotations

import ast
import copy
from types import TracebackType

from tensorscope.introspect import instance_dict
from tensorscope.source.notebook import Notebook
from tensorscope.source.site import Site

_FILE_PREFIX = "__autograph_generated_file"
_FUNCTION_PREFIX = "tf__"


def as_written(site: Site, notebook: Notebook) -> Site | None:
    """Any other site is returned as it is. None for generated code that stands for nothing of the user's."""
    if not site.unit.label.startswith(_FILE_PREFIX):
        return site
    functions = (around.node.name for around in site.ancestors() if isinstance(around.node, ast.FunctionDef))
    name = next((name.removeprefix(_FUNCTION_PREFIX) for name in functions if name.startswith(_FUNCTION_PREFIX)), None)
    text = ast.unparse(_Unconverter().visit(copy.deepcopy(site.node)))
    for unit in reversed(notebook.cells):
        for function in Site(unit, unit.tree).find(ast.FunctionDef, ast.Lambda):
            if getattr(function.node, "name", None) == name:
                alike = (found for found in function.find(ast.expr, ast.stmt) if ast.unparse(found.node) == text)
                if found := next(alike, None):
                    return found
    return None


def replaced_error(error: BaseException) -> BaseException | None:
    """The error that a converted function raised, where TensorFlow raised `error` in its place.

    Only its traceback has the instructions that failed: the other is rebuilt with each frame at its last one.
    """
    original = error.__context__
    return original if original is not None and "ag_error_metadata" in instance_dict(original) else None


def is_generated(step: TracebackType) -> bool:
    return _FILE_PREFIX in step.tb_frame.f_code.co_filename


class _Unconverter(ast.NodeTransformer):
    """`ag__.converted_call(ag__.ld(f), (ag__.ld(x),), dict(axis=1), fscope)` was `f(x, axis=1)`."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id="ag__"), attr="ld"), args=[name]):
                return name
            case ast.Call(func=ast.Attribute(attr="converted_call"), args=[callee, ast.Tuple(elts=given), named, _]):
                return ast.Call(callee, given, named.keywords if isinstance(named, ast.Call) else [])
        return node
