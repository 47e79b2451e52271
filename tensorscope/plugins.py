"""What other installed packages offer through entry points. Looked up on first need, never when loading."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tensorscope.faults import contained

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ADAPTERS = "tensorscope.adapters"
RULES = "tensorscope.rules"


def offered(group: str) -> list[EntryPoint]:
    """The entry points of a group, by name. None of them is imported yet."""
    from importlib import metadata  # slow to import, and most sessions never need it

    with contained(f"looking for {group}"):
        return sorted(metadata.entry_points(group=group), key=lambda entry: entry.name)
    return []
