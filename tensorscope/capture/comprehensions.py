"""From Python 3.12 on, a comprehension has no frame, and its variables are gone once an error has left it (PEP 709).

A rehearsal of the comprehension finds the round that failed.
"""

from __future__ import annotations

import ast
import sys
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tensorscope.capture.scene import placement_for
from tensorscope.frameworks import facts_of
from tensorscope.frameworks.opaque import UNKNOWN
from tensorscope.introspect import MISSING
from tensorscope.limits import Deadline
from tensorscope.rehearsal import stage
from tensorscope.rehearsal.sandbox import Sandbox
from tensorscope.scene import Failure, Frame
from tensorscope.source.notebook import Notebook
from tensorscope.source.site import Site

_INLINED = (ast.ListComp, ast.SetComp, ast.DictComp) if sys.version_info >= (3, 12) else ()


def with_loop_variables(failure: Failure, notebook: Notebook, deadline: Deadline) -> tuple[Failure, bool]:
    """The failure with those variables back, and whether its last frame now holds a tensor that was recomputed."""
    frames, recomputed = [], False
    for frame in failure.frames:
        outermost, names = _lost(frame.site)
        recomputed = False
        if outermost and names:
            values, recomputed = _failing_round(failure, frame, outermost, names, notebook, deadline.share(0.2))
            frame = replace(frame, variables=ChainMap(values, frame.variables))  # type: ignore[arg-type]
        frames.append(frame)
    return replace(failure, frames=tuple(frames)), recomputed


def _lost(site: Site) -> tuple[Site | None, set[str]]:
    """The outermost comprehension that was running at `site`, and the variables of all of them."""
    outermost, names = None, set()
    for around in site.ancestors():
        if around == site.scope:
            break
        loops: list[ast.comprehension] = getattr(around.node, "generators", [])
        if isinstance(around.node, _INLINED) and not around.at(loops[0].iter).contains(site):
            outermost = around
            names |= {name.text for loop in loops for name in around.at(loop.target).find(ast.Name)}
    return outermost, names


def _failing_round(
    failure: Failure, frame: Frame, comprehension: Site, names: set[str], notebook: Notebook, deadline: Deadline
) -> tuple[dict[str, Any], bool]:
    """A name that cannot be had is unknown, so that an outer variable of that name is not taken for it."""
    sandboxes: list[Sandbox] = []
    placement = placement_for(failure)
    outcome = stage.evaluate(notebook, frame, comprehension, placement, deadline, sandboxes.append)
    again = outcome.failure
    repeated = again and again.frames[0].site == frame.site and again.message == failure.message
    rehearsed: Mapping[str, Any] = again.frames[0].variables if again and repeated else {}
    values, recomputed = {}, False
    for name in names:
        copy = rehearsed.get(name, UNKNOWN)
        live = sandboxes[0].original(copy)
        values[name] = copy if live is MISSING else live
        recomputed |= live is MISSING and facts_of(copy) is not None
    return values, recomputed
