"""The layers fit each other, but `forward` does not connect them as they were defined.

A copied line calls one layer twice and leaves its sibling unused, or a layer is given an earlier variable while
the result meant for it is never read. The fix corrects the name. If an unused layer would bridge the two widths,
it is pointed out, and where to call it is left open. This covers Linear, convolution and normalisation layers.
"""

from __future__ import annotations

import ast

from tensorscope.rules.linear._feed import Feed, output_size
from tensorscope.rules.reshaping._steps import value_at
from tensorscope.scene import Diagnosis, Layer, Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.site import Site

_WIDTHS = ("in_features", "in_channels", "num_features")


def diagnose(scene: Scene) -> Diagnosis | None:
    feed, layer, owner = Feed.of(scene, "linear", "conv", "normalise"), scene.layer, scene.site.enclosing(ast.ClassDef)
    if feed is None or layer is None or owner is None or feed.given.ndim < 2:
        return None
    axis = -1 if layer.is_kind("Linear") else 1
    expected, received = _width(layer), feed.given.shape[axis]
    if expected in (None, received):
        return None
    headline = f"{layer.code} expects {expected} {'features' if axis < 0 else 'channels'} but received {received}"
    shape = f"{feed.given.code} has shape {feed.given.shape_text}. "
    unread = next((it for it in _unread(scene) if it.ndim == feed.given.ndim and it.shape[axis] == expected), None)
    if unread and feed.given.site and isinstance(feed.given.site.node, ast.Name):
        passed = Proposal(f"Give {unread.code} to {layer.code}", [edits.replace(feed.given.site, unread.expr)])
        cause = f"{shape}{unread.code} has shape {unread.shape_text}, which fits, and nothing uses it."
        return Diagnosis(headline, cause, [passed], [unread], confidence=74)
    names = [site.text for site in owner.find(ast.Attribute)]
    model = Layer("self", scene.failure.frames[-1].variables.get("self"), scene.probe)
    for other in model.children:
        if names.count(other.expr) != 1 or other.kind != layer.kind or _width(other) != received:
            continue
        cause = f"{shape}{other.code} takes {received}, but the class never calls it"
        if names.count(layer.expr) > 2:
            called = Proposal(f"Call {other.code} here", [edits.replace(scene.site.callee, other.expr)])
            return Diagnosis(headline, f"{cause}, and it calls {layer.code} twice.", [called], confidence=74)
        if output_size(other) == expected:
            return Diagnosis(headline, f"{cause}. It gives {expected}, so it looks left out here.", confidence=74)
    return None


def _width(layer: Layer) -> int | None:
    return next((size for name in _WIDTHS if type(size := layer.setting(name)) is int), None)


def _unread(scene: Scene) -> list[Operand]:
    """The local results that were computed before the failing line and are never used."""
    names = scene.site.scope.find(ast.Name)
    once: list[Site] = [name for name in names if sum(other.text == name.text for other in names) == 1]
    assigned = [name for name in once if name.parent and isinstance(name.parent.node, ast.Assign)]
    results = []
    for name in reversed(assigned):
        if name.statement.end < scene.site.start and isinstance(line := name.statement.node, ast.Assign):
            made = value_at(scene, name.at(line.value))
            results.append(scene.probe.describe(made.value, name.text, name, made.seen))
    return results
