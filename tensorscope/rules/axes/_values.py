"""Following labels and indices back through the code that only carries them, and converting them there."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from tensorscope.scene import Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.edits import TORCH
from tensorscope.source.site import Site

_TYPED = ("Tensor", "FloatTensor", "DoubleTensor", "LongTensor", "IntTensor")
_CONVERTERS = ("tensor", "as_tensor", "from_numpy", *_TYPED)
_CASTS = ("float", "double", "half", "long", "int", "bool")
_CARRIERS = (
    *_CONVERTERS,
    *_CASTS,
    *"to type cuda cpu clone detach contiguous squeeze unsqueeze view reshape flatten ravel copy astype".split(),
    *"array asarray to_numpy tolist stack cat pad_sequence list zip enumerate iter next tqdm".split(),
    *"DataLoader TensorDataset Subset random_split train_test_split".split(),
)
_SHORT_DTYPES = {"int64": "long", "float32": "float", "float64": "double", "float16": "half", "bool": "bool"}
_LOOPS = (ast.For, ast.While, ast.ListComp)
_MOST_ELEMENTS = 5_000_000


def own_trail(scene: Scene, operand: Operand) -> Iterator[Site]:
    """The start of the trail, as far as it holds these values and no others. The last step is what made them."""
    for site in operand.trail:
        yield site
        if not _carries(scene, site):
            return


def _carries(scene: Scene, site: Site) -> bool:
    match site.node:
        case ast.Name() | ast.Tuple() | ast.ListComp() | ast.Attribute(attr="values" | "data"):
            return True
        case ast.Attribute():
            return scene.origins.binding(site) is not None
        case ast.Subscript(slice=index):  # a row or a range of rows, and not a column or a field
            return not isinstance(index, ast.Tuple | ast.List) and site.at(index).literal is None
        case ast.Call(func=callee):
            return site.called in _CARRIERS or scene.origins.definition(site.at(callee)) is not None
    return False


def whole_numbers(operand: Operand) -> list[int] | None:
    """The distinct values in order. None if they cannot be read, or if any has a fraction."""
    import numpy as np

    array = operand.array if 0 < operand.size <= _MOST_ELEMENTS else None
    if array is None:
        return None
    distinct = np.unique(array)
    exact = not operand.is_float or bool((np.isfinite(distinct) & (distinct == np.round(distinct))).all())
    return [int(value) for value in distinct.tolist()] if exact else None


@dataclass(frozen=True)
class Pool:
    """All the labels or ids that a batch was drawn from. `made_at` is where they can be changed for every batch."""

    operand: Operand
    values: list[int]
    made_at: Site | None = None
    is_whole: bool = False


def pool_of(scene: Scene, batch: Operand) -> Pool | None:
    """The earliest tensor on the way to `batch` that holds all its values, or else the batch itself."""
    values = whole_numbers(batch)
    if values is None:
        return None
    pool, most = Pool(batch, values), batch.size
    for site in own_trail(scene, batch):
        found, made_at = _stored(scene, site)
        count, more = _contents(found) if found else (0, None)
        if found and more and count >= most and set(more) >= set(values):
            keeps_name = count == most and site.called is not None
            made_at = made_at if found.is_tensor else None
            pool, most = Pool(pool.operand if keeps_name else found, more, made_at or pool.made_at, True), count
    return pool


def _contents(operand: Operand) -> tuple[int, list[int] | None]:
    """How many whole numbers a tensor or a flat list holds, and which."""
    if operand.is_tensor:
        return operand.size, whole_numbers(operand)
    items = operand.value[:_MOST_ELEMENTS] if type(operand.value) is list else []
    return len(items), sorted(set(items)) if all(type(item) is int for item in items) else None


def _stored(scene: Scene, site: Site) -> tuple[Operand | None, Site | None]:
    """The value of a step that was computed once for all batches, and the expression that computed it."""
    at_top, in_constructor = isinstance(site.scope.node, ast.Module), getattr(site.scope.node, "name", "") == "__init__"
    if site.called in _CONVERTERS and (at_top or in_constructor) and not site.enclosing(*_LOOPS):
        return scene.probe.evaluate(site) if at_top else scene.probe.replayed(site), site
    bound = scene.origins.binding(site)
    if not (bound and bound.value and bound.kind == "assign") or bound.value.enclosing(*_LOOPS):
        return None, None
    computed = not bound.picks and not isinstance(bound.value.node, ast.List | ast.ListComp | ast.Name)
    return scene.probe.describe(scene.probe.look_up(site), site.text, site), bound.value if computed else None


def cast_proposals(scene: Scene, operand: Operand, dtype: str) -> list[Proposal]:
    """Convert where the wrong type was chosen, or else where the tensor is used."""
    what = {"int64": "integers", "bool": "booleans"}.get(dtype, dtype)
    here = Proposal(f"Convert {operand.code} to {what}", [operand.rewrite("cast", dtype=dtype)])
    for site in own_trail(scene, operand) if operand.framework == "torch" and dtype in _SHORT_DTYPES else ():
        if edit := _recast(site, dtype):
            reason = f"The type was set by {site.code} in {site.where}."
            there = Proposal(f"Create {operand.code} as {what}", [edit], reason=reason)
            return [there] if site == operand.site else [there, here]
    return [here]


def _recast(site: Site, dtype: str) -> edits.Edit | None:
    method, first = _SHORT_DTYPES[dtype], site.argument(0)
    spelt = f"{TORCH}.{'long' if dtype == 'int64' else dtype}"
    if site.called in _CASTS and site.receiver and first is None:
        return edits.rename_call(site, method)
    if site.called in _TYPED and first and not isinstance(first.node, ast.Constant) and not site.argument(1):
        return edits.replace(site, f"{TORCH}.tensor({first.text}, dtype={spelt})")
    if site.called in ("tensor", "as_tensor", "zeros", "empty") or (
        site.called == "to" and site.argument(None, "dtype")
    ):
        return edits.set_argument(site, None, "dtype", spelt)
    if site.called == "from_numpy":
        return edits.wrap(site, f"{edits.IT}.{method}()")
    return edits.replace(first, spelt) if site.called == "type" and first else None
