"""The names that a call of `train_test_split` was unpacked into."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from tensorscope.scene import Scene
from tensorscope.source.site import Site


@dataclass(frozen=True)
class Split:
    """`targets` has two names for each of `arrays`: they receive its training part, then its test part."""

    call: Site
    arrays: list[Site]
    targets: list[Site]


def splits(scene: Scene) -> Iterator[Split]:
    """Latest first."""
    for unit in reversed(scene.origins.notebook.cells):
        for line in reversed(Site(unit, unit.tree).find(ast.Assign)):
            match line.node:
                case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Call(args=arrays) as call):
                    if line.at(call).called == "train_test_split" and len(targets) == 2 * len(arrays):
                        yield Split(line.at(call), [*map(line.at, arrays)], [*map(line.at, targets)])
