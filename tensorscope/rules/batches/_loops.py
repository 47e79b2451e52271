"""The loop and the loader that a batch came from."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence

from tensorscope.scene import Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.site import COMPREHENSIONS, Site

_HELD_OUT = re.compile(r"(\b|_)(val|valid|validation|test|eval|dev)(\b|_|loader)", re.I)


def around(scene: Scene, *kinds: type[ast.AST]) -> Iterator[Site]:
    """The blocks of these kinds that were running, innermost first, across calls."""
    for frame in reversed(scene.failure.frames):
        if _function_name(frame.site) == "forward":  # its loops run over layers or steps, and not over batches
            continue
        for site in frame.site.ancestors():
            if site == frame.site.scope:
                break
            if isinstance(site.node, kinds):
                yield site


def calls(scene: Scene, block: Site, name: str) -> bool:
    """Whether a block calls a method, itself or in one of the notebook's functions."""
    found = block.find(ast.Call)
    functions = [function for call in found if call.callee and (function := scene.origins.definition(call.callee))]
    found += [call for body in functions for call in body.find(ast.Call)]
    return any(call.called == name and call.receiver for call in found)


def is_training(scene: Scene) -> bool:
    """Whether the failing batch was going to be learnt from."""
    if no_grad_block(scene):
        return False
    sites = [frame.site for frame in scene.failure.frames]
    if any(_function_name(site) == "training_step" for site in sites):
        return True
    if any(_HELD_OUT.search(block.text.rpartition(" in ")[2]) for block in around(scene, *COMPREHENSIONS)):
        return False
    if loop := next(around(scene, ast.For, ast.While), None):
        return calls(scene, loop, "backward")
    return any(
        call.called == "backward" and call.end >= site.end for site in sites for call in site.scope.find(ast.Call)
    )


def _function_name(site: Site) -> str:
    return getattr(site.scope.node, "name", "")


def no_grad_block(scene: Scene) -> Site | None:
    heads = ((block, block.text.partition("\n")[0]) for block in around(scene, ast.With))
    return next((block for block, head in heads if "no_grad" in head or "inference_mode" in head), None)


def loader_in(trail: Sequence[Site]) -> Site | None:
    return next((site for site in trail if site.called == "DataLoader"), None)


def drop_last(loader: Site) -> Proposal:
    # A function that makes the test loader too must keep all of its samples. Only training data is shuffled.
    shuffle = loader.argument(2, "shuffle")
    when = shuffle.text if shuffle and shuffle.literal is None else "True"
    return Proposal("Skip the short last batch in training", [edits.set_argument(loader, None, "drop_last", when)])
