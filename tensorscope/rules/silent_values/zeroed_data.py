"""An integer cast, a floor division or a threshold turns data into zeros.

It sees fractions that are cast to integers or stored in an integer array, `//` where `/` was meant, and a threshold
on another scale than the data. It offers to keep the floats, to undo the scaling, or to divide exactly.
A check that finds nothing, such as `(x < 0).any()`, is left alone.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from tensorscope.rules.silent_values import _flow as flow
from tensorscope.scene import Operand, Proposal
from tensorscope.scene.steps import Step, Value
from tensorscope.scene.trace import Bug, Remark, Symptom, Trace, assigned_name
from tensorscope.source import edits
from tensorscope.source.edits import IT, NUMPY, TORCH
from tensorscope.source.site import Site
from tensorscope.source.unit import Patch
from tensorscope.wording import code, number_text

_BYTE = 255
_TOTALS = ("sum", "max", "amax", "ptp", "bincount")
_BUFFERS = ("zeros", "empty", "ones", "full", "zeros_like", "empty_like", "ones_like", "full_like")


def inspect(trace: Trace) -> Iterator[Bug | Remark]:
    for step, given, made in flow.first_rounds(
        trace, {*flow.CONVERSIONS, *flow.COMPARISONS, "floordiv", "setitem", "clamp"}
    ):
        if step.round > 1 or not step.written:
            continue
        if step.name == "setitem":
            yield from _store(trace, step, given)
        elif made.size < 2 or not given.low < given.high or given is not step.argument(0):
            continue
        elif step.name == "floordiv":
            yield from _floor_division(trace, step, given, made)
        elif step.name == "clamp":
            yield from _clip(trace, step, given, made)
        elif step.name in flow.COMPARISONS:
            yield from _threshold(trace, step, given, made)
        elif made.is_integer and _is_lost(given) and not _is_position(given, made):
            yield _cast(trace, step, given, made)


def _is_lost(value: Value) -> bool:
    """Whether nearly all that is not zero would become zero as an integer."""
    if not value.is_float or not -1 <= value.low <= value.high <= 1 or value.all_zero:
        return False
    if value.array is None:
        return value.low > -1 and value.high < 1
    sizes = abs(value.array[value.array != 0])
    return bool((sizes < 1).mean() > 0.7) and not (value.step and value.step.name in ("floor", "round"))


def _is_position(given: Value, made: Value) -> bool:
    """The whole part of a coordinate may well be 0. Labels that were scaled like pixels may not."""
    if given.array is None or _is_whole(given.array * _BYTE) or flow.made_by(given, "sigmoid", "softmax"):
        return False
    return any(
        use.name == "bincount"
        or (use.name == "getitem" and use.input is not made)
        or (use.name == "sub" and use.arguments == (given, made))
        for use in made.uses
    )


def _is_blank(result: Operand, share_of_zeros: float) -> bool:
    stats = result.stats
    if stats is None or not result.is_integer:
        return False
    return (stats.max or 0) <= 1 and stats.zeros >= 0.95 * share_of_zeros * result.size


def _state(made: Value) -> str:
    return "all zeros" if made.all_zero else "almost all zeros"


def _cast(trace: Trace, step: Step, given: Value, made: Value) -> Bug:
    before, after = trace.given(step, 0), trace.made(step)
    cause = (
        f"{before.code} holds fractions from {given.range_text}. The cast to {made.dtype} truncates each to an "
        "integer, and everything below 1 becomes zero."
    )
    division = flow.made_by(given, "div")
    scale = flow.number(division.argument(1)) if division else None
    if division and scale:
        cause += f" The values were divided by {number_text(scale)} in {division.site.where}."
    share = 1.0 if made.array is None else float((made.array == 0).mean())
    return Bug(
        f"{after.code} is {_state(made)} after the cast to {made.dtype}",
        cause,
        list(_cast_fixes(trace, step, given, made, scale)),
        [before, after],
        step=step,
        symptom=Symptom(step.site, lambda now: _is_blank(now, share), f"{after.code} is no longer {_state(made)}"),
    )


def _cast_fixes(trace: Trace, step: Step, given: Value, made: Value, scale: float | None) -> Iterator[Proposal]:
    operand = trace.site_of(step, 0)
    if flow.made_by(given, "sigmoid"):
        yield Proposal("Threshold the probabilities at 0.5", [edits.wrap(operand, f"({IT} > 0.5)")])
        return
    following = flow.later(made, lambda use: use.name in flow.SAME_VALUES)
    needs_floats = any(use.name in flow.LAYERS or (use.output and use.output.is_float) for use in following)
    needs_integers = any(use.name in ("cross_entropy", "nll_loss", "one_hot", "embedding") for use in following)
    rescaled = any(use.name == "mul" and flow.number(use.argument(1)) == _BYTE for use in following)
    whole = given.array is not None and given.low >= 0 and _is_whole(given.array * (scale or _BYTE))
    keep = Proposal("Keep the values as float32", [_as_float(step)])
    factor = number_text(scale or _BYTE)
    restore = Proposal(f"Multiply by {factor} before the cast", [edits.wrap(operand, f"({IT} * {factor}).round()")])
    if rescaled:
        yield from _scale_first(trace, step, following)
    elif needs_integers:
        yield from [restore] if whole else []
    elif needs_floats and not any(use.name == "div" and flow.number(use.argument(1)) == _BYTE for use in following):
        yield keep
    elif given.low >= 0 and (whole or made.dtype == "uint8"):
        yield restore
    else:
        yield keep


def _scale_first(trace: Trace, step: Step, following: list[Step]) -> Iterator[Proposal]:
    """`x.astype(np.uint8) * 255` has its two steps the wrong way round."""
    product, receiver = next(use for use in following if use.name == "mul"), step.site.receiver
    if receiver and trace.site_of(product, 0) == step.site:
        text = f"({edits.atom(receiver)} * {_BYTE}){step.site.text.removeprefix(edits.atom(receiver))}"
        yield Proposal(f"Multiply by {_BYTE} before the cast", [edits.replace(product.site, text)])


def _is_whole(array: Any) -> bool:
    return bool(abs(array - array.round()).max() < 1e-3)


def _as_float(step: Step) -> edits.Edit:
    site, library = step.site, TORCH if step.library == "torch" else NUMPY
    if step.name in ("long", "int", "short", "char", "byte"):
        return edits.rename_call(site, "float")
    if step.name in ("uint8", "int32", "int64", "int_"):
        return edits.rename_call(site, "float32")
    position = 0 if step.name in ("astype", "to", "type") else 1
    single = isinstance(site.node, ast.Call) and len(site.node.args) <= position + 1
    given = site.argument(None, "dtype") or (site.argument(position) if single else None)
    return edits.replace(given, f"{library}.float32")


def _store(trace: Trace, step: Step, target: Value) -> Iterator[Bug]:
    stored = [other.argument(2) for other in step.line.steps]
    if not target.is_integer or not all(map(_is_fraction, stored)):
        return
    name, value = trace.given(step, 0), trace.given(step, 2)
    span = stored[0].range_text if type(stored[0]) is Value else number_text(stored[0])
    buffer = trace.origins.source(name.site) if name.site else None
    proposal = Proposal(f"Create {name.code} as float32", [_float_buffer(buffer, target)])
    yield Bug(
        f"Fractions are stored in {name.code}, which holds {target.dtype}, and become zeros",
        f"{value.code} is {span}, but {name.code} can hold only integers. Each value is truncated as it is written, "
        "and everything below 1 becomes zero.",
        [proposal],
        [value, trace.operand(step.output, name.expr, name.site)],
        step=step,
        symptom=Symptom(name.site, lambda now: now.is_integer, f"{name.code} now keeps fractions"),
    )


def _is_fraction(stored: object) -> bool:
    return _is_lost(stored) if type(stored) is Value else type(stored) is float and 0 < abs(stored) < 1


def _float_buffer(buffer: Site | None, target: Value) -> edits.Edit:
    dtype = f"{TORCH if target.is_torch else NUMPY}.float32"
    if buffer and buffer.called in _BUFFERS:
        return edits.set_argument(buffer, None if target.is_torch else 1 + ("full" in buffer.called), "dtype", dtype)
    is_assigned = buffer is not None and isinstance(buffer.node, ast.Call) and assigned_name(buffer) is not None
    return edits.wrap(buffer if is_assigned else None, f"{IT}.float()" if target.is_torch else f"{IT}.astype({dtype})")


def _floor_division(trace: Trace, step: Step, given: Value, made: Value) -> Iterator[Bug]:
    divisor, before, after = trace.given(step, 1), trace.given(step, 0), trace.made(step)
    if (
        given.low < 0
        or not made.high <= 1
        or not all(other.output and other.output.high <= 1 for other in step.line.steps)
    ):
        return
    distinct = len(set(given.array.ravel()[:4096].tolist())) if given.array is not None else _BYTE
    scales_bytes = flow.number(step.argument(1)) == _BYTE or (
        flow.number(step.argument(1)) == _BYTE + 1 and given.dtype == "uint8"
    )
    trail = divisor.trail[:4]
    is_total = any(site.called in _TOTALS for site in trail) or re.search("(?i)total|count|sum|max", divisor.expr)
    is_share = bool(is_total) or any(site.called == "len" for site in trail[:2])
    indexes = any(use.name in ("getitem", "embedding") and use.input is not made for use in made.uses)
    paired = any(use.name == "mod" for use in given.uses)
    if indexes or paired or not ((scales_bytes and distinct > 2) or (is_share and _has_remainder(step, given, made))):
        return
    span = step.site.span
    left, right = before.site and before.site.span, divisor.site and divisor.site.span
    gap = step.site.unit.raw[left[1] : right[0]] if span and left and right else ""
    exact = edits.IMPOSSIBLE
    if isinstance(step.site.node, ast.AugAssign):
        exact = edits.replace(step.site, f"{before.expr} = {before.expr} / {edits.atom(divisor.site or step.site)}")
    elif left and "//" in gap:
        at = left[1] + gap.index("//")
        exact = edits.Edit(step.site.unit, (Patch(at, at + 1, ""),))
    yield Bug(
        f"{after.code} is {_state(made)} after a floor division",
        f"`//` rounds each quotient down to a whole number. {before.code} is {given.range_text} and never more than "
        f"{divisor.code}, so every fraction below 1 becomes zero.",
        [Proposal("Divide with `/`", [exact])],
        [before, after, divisor],
        step=step,
        symptom=Symptom(step.site, _has_no_fractions, f"{after.code} now holds the fractions"),
    )


def _has_remainder(step: Step, given: Value, made: Value) -> bool:
    if given.array is None or made.array is None or given.shape != made.shape:
        return made.all_zero
    divisor = step.argument(1)
    divisors = divisor.array if type(divisor) is Value else divisor
    within = divisors is not None and bool((given.array <= divisors).all())
    return within and bool(((given.array != 0) & (made.array == 0)).any())


def _has_no_fractions(result: Operand) -> bool:
    return result.array is not None and bool((result.array % 1 == 0).all())


def _clip(trace: Trace, step: Step, given: Value, made: Value) -> Iterator[Bug]:
    low, high = flow.number(step.argument(1, "min", "a_min")), flow.number(step.argument(2, "max", "a_max"))
    if low is None or high is None:
        return
    before, after = trace.given(step, 0), trace.made(step)
    bounds = trace.site_of(step, 1), trace.site_of(step, 2)
    if low > high:
        why = "The lower bound is above the upper one, so every value becomes the same."
        swap = [edits.replace(at, other.text) for at, other in (bounds, bounds[::-1]) if other]
        proposals = [Proposal("Swap the bounds", swap)]
    elif (low, high) == (0, 1) and given.is_float and made.low == 1 and given.high > _BYTE / 4:
        why, proposals = "Those bounds suit values from 0 to 1, so every value is cut down to 1.", []
    else:
        return
    yield Bug(
        f"{after.code} is constant after clipping",
        f"{before.code} holds values from {given.range_text}, and is clipped to {number_text(low)} "
        f"and {number_text(high)}. {why}",
        proposals,
        [before, after],
        step=step,
        symptom=Symptom(step.site, flow.is_constant, f"{after.code} is no longer constant"),
    )


def _threshold(trace: Trace, step: Step, given: Value, made: Value) -> Iterator[Bug | Remark]:
    limit = flow.number(step.argument(1))
    if limit is None or any(not other.output or other.output.extent != made.extent for other in step.line.steps):
        return
    if made.low != made.high or step.name == "ne":
        return
    before, after = trace.given(step, 0), trace.made(step)
    uses = flow.users(made)
    is_check = bool(uses) and all(use.name in ("any", "all", "sum", "bool", "count_nonzero", "and") for use in uses)
    is_check |= given.is_integer and bool(uses) and all(use.name == "mean" for use in uses)
    is_check &= not (given.is_float and 127 <= limit <= 128)  # mid-grey is no limit that data is tested against
    caps = any(
        use.name in ("setitem", "where", "masked_fill") and limit in map(flow.number, use.arguments) for use in uses
    )
    selects_nothing = made.all_zero and step.name in ("gt", "ge", "eq")
    other_scale = 100 <= limit <= _BYTE and given.low >= 0 and given.high <= (limit / 8 if given.is_integer else 1)
    of_probabilities = limit == 0 and step.name in ("gt", "ge") and flow.made_by(given, "sigmoid")
    is_mask = bool(uses) or (step.site.parent is not None and isinstance(step.site.statement.node, ast.Assign))
    if is_check or caps or not is_mask:
        return
    state = "False" if made.all_zero else "True"
    facts = f"{before.code} holds values from {given.range_text}, and is compared with {number_text(limit)}."
    if not of_probabilities and not (other_scale and (selects_nothing or step.name in ("lt", "le"))):
        if selects_nothing and any(use.name == "mul" for use in uses) and given.ndim > 1:
            yield Remark(f"{after.code} is False everywhere. {facts}", step.site)
        return
    proposals = []
    if of_probabilities or (given.is_float and step.name != "eq"):
        scaled = "0.5" if of_probabilities or 127 <= limit <= 128 else f"{number_text(limit)} / {_BYTE}"
        proposals = [Proposal(f"Compare with {code(scaled)}", [edits.replace(trace.site_of(step, 1), scaled)])]
    why = "A sigmoid is always above 0." if of_probabilities else "That threshold suits values from 0 to 255."
    effect = "The mask selects nothing, and what it multiplies becomes all zeros." if made.all_zero else ""
    yield Bug(
        f"{after.code} is {state} everywhere",
        f"{facts} {why} {effect}".strip(),
        proposals,
        [before, after],
        step=step,
        symptom=Symptom(step.site, flow.is_constant, f"{after.code} now holds both True and False"),
    )
