"""Applying edits to a notebook, in its own names for modules."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tensorscope.source import edits
from tensorscope.source.edits import MODULE_MARK, Edit
from tensorscope.source.notebook import Notebook
from tensorscope.source.site import Site
from tensorscope.source.unit import Patch, Unit

_USUAL_ALIASES = {
    "numpy": "np",
    "pandas": "pd",
    "tensorflow": "tf",
    "jax.numpy": "jnp",
    "torch.nn": "nn",
    "torch.nn.functional": "F",
    "matplotlib.pyplot": "plt",
}


def apply_edits(notebook: Notebook, changes: Sequence[Edit]) -> Notebook | None:
    """None if an edit has no place, two overlap, nothing changes, or the result is not Python."""
    by_unit: dict[Unit, list[Patch]] = {}
    for change in changes:
        if change.unit is None or not (change.unit.cell_id or change.unit.path):
            return None
        known = by_unit.setdefault(change.unit, [])
        known.extend([] if all(patch in known for patch in change.patches) else change.patches)
    ordered = {
        unit: sorted(_spelt(notebook, unit, patches), key=lambda p: (p.start, p.stop))
        for unit, patches in by_unit.items()
    }
    if any(a.stop > b.start for patches in ordered.values() for a, b in itertools.pairwise(patches)):
        return None
    edited = notebook.patched(ordered)
    results = [(unit, edited.current(unit)) for unit in ordered]
    valid = all(new.parsed for _, new in results) and any(new.raw != old.raw for old, new in results)
    return edited if valid else None


def _spelt(notebook: Notebook, unit: Unit, patches: list[Patch]) -> list[Patch]:
    imports: dict[str, None] = {}

    def spell(mark: re.Match[str], patch: Patch) -> str:
        name, statement = _alias(notebook, unit, patch.start, mark[1])
        imports.update({statement: None} if statement else {})
        return name

    spelt = [replace(p, text=MODULE_MARK.sub(lambda mark, p=p: spell(mark, p), p.text)) for p in patches]  # type: ignore[misc]
    if not imports:
        return spelt
    top = next(line for line in unit.tree.body if unit.span(line))
    start = unit.offset(min(part.lineno for part in [top, *getattr(top, "decorator_list", [])]), 0) or 0
    plain = Patch(start, start, "".join(line + unit.newline for line in imports))
    placed = edits.insert_before(Site(unit, top), "\n".join(imports)).patches
    return [plain if getattr(top, "decorator_list", None) else placed[0], *spelt]


def _alias(notebook: Notebook, unit: Unit, offset: int, module: str) -> tuple[str, str | None]:
    """How to name a module at this place, and the import that it needs, if any."""
    cells = notebook.cells
    visible = cells[: cells.index(unit) + 1] if unit in cells else [unit]
    taken = {
        node.id
        for cell in [*cells, unit]
        for node in cell.nodes
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    known = {
        imported: name
        for cell in visible
        for line in cell.tree.body
        if cell is not unit or (cell.span(line) or (0, 0))[0] < offset
        for imported, name in _imported(line)
        if name not in taken
    }
    owner = module
    while owner:
        if owner in known:
            return known[owner] + module.removeprefix(owner), None
        owner = owner.rpartition(".")[0]
    usual = _USUAL_ALIASES.get(module)
    if usual and usual not in taken and usual not in known.values():
        return usual, f"import {module} as {usual}"
    return module, f"import {module}"


def _imported(line: ast.stmt) -> Iterator[tuple[str, str]]:
    if isinstance(line, ast.Import):
        for alias in line.names:
            top = alias.name.partition(".")[0]
            yield (alias.name, alias.asname) if alias.asname else (top, top)
    elif isinstance(line, ast.ImportFrom):
        yield from ((f"{line.module}.{alias.name}", alias.asname or alias.name) for alias in line.names)
