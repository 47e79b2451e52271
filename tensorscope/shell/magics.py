"""`%tscope` and `%%tscope`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from IPython.core.error import UsageError

if TYPE_CHECKING:
    from tensorscope.shell.extension import Extension


def register_magics(extension: Extension) -> None:
    def trace(line: str, cell: str) -> None:
        """Run this cell unchanged, then report on its tensors and on bugs that raise nothing."""
        # A cell that starts with the magic never gets here: its first line has become a comment.
        raise UsageError("%%tscope must be the first line of the cell.")

    extension.shell.register_magic_function(trace, "cell", "tscope")


def unregister_magics(extension: Extension) -> None:
    for magics in extension.shell.magics_manager.magics.values():
        magics.pop("tscope", None)
