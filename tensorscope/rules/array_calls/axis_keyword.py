"""PyTorch's `dim` or `keepdim` is given to a library that calls them `axis` and `keepdims`.

The fix renames the keywords.
"""

from __future__ import annotations

import ast

from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source.edits import Edit
from tensorscope.source.unit import Patch
from tensorscope.wording import code, listed

_RENAMED = {"dim": "axis", "keepdim": "keepdims"}
_LIBRARIES = {"numpy": "NumPy", "pandas": "pandas", "tensorflow": "TensorFlow", "jax": "JAX"}


def diagnose(scene: Scene) -> Diagnosis | None:
    site, library = scene.site, _LIBRARIES.get(scene.call.library)
    if not (library and isinstance(site.node, ast.Call) and scene.says(*(f"argument '{name}'" for name in _RENAMED))):
        return None
    spans = {keyword.arg: site.at(keyword).span for keyword in site.node.keywords if keyword.arg in _RENAMED}
    patches = tuple(Patch(span[0], span[0] + len(name), _RENAMED[name]) for name, span in spans.items() if span)
    if not patches:
        return None
    written, wanted = listed(map(code, spans)), listed(code(_RENAMED[name]) for name in spans)
    return Diagnosis(
        f"{library}'s {code(scene.call.name)} takes {wanted}, not {written}",
        f"This call goes to {library}, and only PyTorch uses {written}.",
        [Proposal(f"Write {wanted}", [Edit(site.unit, patches)])],
        confidence=75,
    )
