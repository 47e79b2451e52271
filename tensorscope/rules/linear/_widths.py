"""Changing the width that a layer was created with, at the place where that number was chosen."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from tensorscope.rules.linear._feed import OUTPUT_SIZES, Feed, leaves, output_size
from tensorscope.rules.reshaping._steps import RESHAPES, factors, number
from tensorscope.scene import Layer, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.bindings import binding_of
from tensorscope.source.site import Site
from tensorscope.wording import counted

_INPUT_SIZES = ("in_features", "in_channels", "num_features", "num_channels", "normalized_shape", "input_size")
_ABOUT_THE_DATA = re.compile(r"(^|[_.])(in|nc|obs|state|img|image)($|_)|input|feat|chan|flat", re.I)
_LONGEST_CHAIN = 6


def width_argument(layer: Layer) -> Site | None:
    made = layer.constructor
    named = (made.argument(None, name) for name in _INPUT_SIZES) if made else ()
    return next(filter(None, named), None) or (made and made.argument(1 if layer.is_kind("GroupNorm") else 0))


def output_argument(layer: Layer) -> Site | None:
    made = layer.constructor
    return next(filter(None, (made.argument(1, name) for name in OUTPUT_SIZES)), None) if made else None


def created_with(layer: Layer, what: str) -> str:
    made = layer.constructor
    return f"{layer.code} was created for {what}{f' in {made.where}' if made else ''}."


def proven_text(feed: Feed) -> str:
    if feed.proven is None:
        return ""
    return f" The model was already used as it is in {feed.proven.where}, so it is this input that differs."


def resizings(feed: Feed, layer: Layer, old: int, new: int, noun: str, parts: Sequence[int] = ()) -> list[Proposal]:
    """Make `layer` take `new` in the place of `old`, or make the layer before it give `old`.

    `parts` are the sizes that were flattened into `new`.
    """
    written, producer = width_argument(layer), feed.producer
    if written is None or feed.proven:
        return []
    given = output_argument(producer) if producer else None
    place = _chosen_at(feed, written, new)
    text = _spelling(feed, place, given, new, parts)
    proposals = [Proposal(f"Create {layer.code} for {counted(new, noun)}", [edits.replace(place, text)])]
    if place != written and _other_uses(feed.scene, written):
        proposals.append(Proposal(f"Create only {layer.code} for {new}", [edits.replace(written, str(new))]))
    if producer and given and output_size(producer) == new and not parts:
        text = written.text if _same_scope(written, given) and _is_setting(written) else str(old)
        other = Proposal(f"Make {producer.code} give {counted(old, noun)}", [edits.replace(given, text)])
        # A bare number among named sizes is the one that was left behind.
        proposals.insert(0 if given.literal and _is_setting(written) else len(proposals), other)
    return proposals


def swapped(feed: Feed, layer: Layer, old: int, new: int) -> Proposal | None:
    """Exchange a layer's two sizes, if it gives what it should take and the next layer takes what it should give."""
    written, output = width_argument(layer), output_argument(layer)
    if not written or not output or output_size(layer) != new or feed.proven:
        return None
    if next_width(feed, layer) not in (None, old):
        return None
    return Proposal(
        f"Swap the two sizes of {layer.code}",
        [edits.replace(written, output.text), edits.replace(output, written.text)],
        reason="Its two sizes look swapped: the input size comes first, then the output size.",
    )


def next_width(feed: Feed, layer: Layer) -> int | None:
    """The width that the next layer in the model's definition takes, if that is one of the same sort."""
    ordered = leaves(feed.model) if feed.model else []
    position = next((at for at, leaf in enumerate(ordered) if leaf.value is layer.value), len(ordered))
    names = ("num_features", "in_features" if layer.is_kind("Linear") else "in_channels")
    return next((size for leaf in ordered[position + 1 :] for name in names if (size := leaf.setting(name))), None)


def _chosen_at(feed: Feed, site: Site, new: int) -> Site:
    """Follow a name to its value for as long as every other use of it means the same width."""
    for _ in range(_LONGEST_CHAIN):
        bound = feed.scene.origins.binding(site)
        if bound is None or bound.value is None or bound.picks or bound.kind not in ("assign", "parameter"):
            break
        describes_data = feed.is_data and _ABOUT_THE_DATA.search(site.text) and not _unused_size(feed.scene, site, new)
        if not describes_data and not all(map(_is_input_width, _other_uses(feed.scene, site))):
            break
        site = bound.value
    return site


def _other_uses(scene: Scene, name: Site) -> list[Site]:
    """The other reads of the same variable."""
    bound = scene.origins.binding(name)
    if bound is None:
        return []
    scope = bound.target.enclosing(ast.ClassDef) if isinstance(name.node, ast.Attribute) else bound.target.scope
    everywhere = [Site(unit, unit.tree) for unit in scene.origins.notebook.cells]
    scopes = everywhere if scope is None or isinstance(scope.node, ast.Module) else [scope]
    named = [use for scope in scopes for use in scope.find(type(name.node)) if use.text == name.text and use != name]
    reads = [use for use in named if isinstance(getattr(use.node, "ctx", None), ast.Load)]
    return [use for use in reads if (same := scene.origins.binding(use)) and same.target == bound.target]


def _is_input_width(use: Site) -> bool:
    call, parent = use.enclosing(ast.Call), use.parent
    if call is None:
        return parent is not None and isinstance(parent.node, ast.Assign | ast.Compare)
    first = call.argument(0) == use and (call.called or "").startswith(("Conv", "Linear"))
    return first or call.called in (*RESHAPES, "print") or any(call.argument(None, key) == use for key in _INPUT_SIZES)


def _unused_size(scene: Scene, site: Site, wanted: int) -> str | None:
    """A parameter of the function around `site` that holds the wanted size and is never read."""
    if not isinstance(site.scope.node, ast.FunctionDef):
        return None
    read = {name.text for name in site.scope.find(ast.Name)}
    for parameter in site.scope.node.args.args:
        bound = None if parameter.arg in read else binding_of(scene.origins.notebook, parameter.arg, site)
        if bound and number(scene, bound.value) == wanted:
            return parameter.arg
    return None


def _spelling(feed: Feed, place: Site, given: Site | None, new: int, parts: Sequence[int]) -> str:
    """The new width in the code's own terms, so that it stays right when the other sizes change."""
    scene, producer = feed.scene, feed.producer
    if given and producer and _same_scope(place, given) and (width := output_size(producer)):
        if width == new:
            return given.text
        if width * 2 == new and producer.setting("bidirectional"):
            return f"2 * {_factor(given)}"
    written = factors(place)
    if len(written) == len(parts) > 1:
        pairs = zip(written, parts, strict=True)
        return " * ".join(_factor(old) if number(scene, old) == size else str(size) for old, size in pairs)
    if len(kept := [size for size in parts if size != 1]) > 1:
        return " * ".join(map(str, kept))
    return _unused_size(scene, place, new) or str(new)


def _factor(site: Site) -> str:
    return site.text if site.literal else edits.atom(site)


def _same_scope(first: Site, second: Site) -> bool:
    return first.scope == second.scope and first.caller == second.caller


def _is_setting(site: Site) -> bool:
    return isinstance(site.node, ast.Name | ast.Attribute)
