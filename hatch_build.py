"""Builds the front end into the wheel and the sdist."""

from __future__ import annotations

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class FrontEndHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if (root / "PKG-INFO").exists():  # an sdist holds the built files
            return
        npm = shutil.which("npm")
        if npm is None:
            raise SystemExit("Building tensorscope needs Node.js 20.19 or newer: install it, or install a built wheel.")
        folder = root / "labextension"
        installed = folder / "node_modules" / ".package-lock.json"
        if not installed.exists() or installed.stat().st_mtime < (folder / "package-lock.json").stat().st_mtime:
            subprocess.run([npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=folder, check=True)
        path = os.pathsep.join([os.environ["PATH"], sysconfig.get_path("scripts")])
        subprocess.run([npm, "run", "build"], cwd=folder, check=True, env={**os.environ, "PATH": path})
