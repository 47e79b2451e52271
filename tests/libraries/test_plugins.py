import collections
import os
import tomllib
from pathlib import Path

import pytest

from tensorscope.rules import all_rules
from tests.support.kernel import Kernel

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "tensorscope-signals"

FAULTY = """
from tensorscope.frameworks.adapter import Adapter

def diagnose(*_):
    raise RuntimeError("a fault in a plug-in")

class Faulty(Adapter):
    libraries = ("faulty",)
    facts = copy = isolate = children = layer_calls = diagnose

ADAPTER = Faulty()
"""
BROKEN_ENTRIES = {
    "tensorscope.adapters": {"numpy": "faulty:ADAPTER", "math": "absent:ADAPTER", "re": "faulty:diagnose"},
    "tensorscope.rules": {"raises": "faulty", "absent": "absent"},
}


def install(folder, name, entry_points):
    """Leave what an installer would."""
    metadata = folder / f"{name}-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    lines = (
        line
        for group, entries in entry_points.items()
        for line in (f"[{group}]", *(f"{key} = {value}" for key, value in entries.items()))
    )
    (metadata / "entry_points.txt").write_text("\n".join(lines))


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """Has the example plug-in and a broken one, and notes what loading the extension imported."""
    site = tmp_path_factory.mktemp("site")
    install(site, "signals", tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"])
    install(site, "faulty", BROKEN_ENTRIES)
    (site / "faulty.py").write_text(FAULTY)
    with Kernel(
        env={"PYTHONPATH": f"{site}{os.pathsep}{EXAMPLE}", "TENSORSCOPE_RAISE": "", "PYTHONDONTWRITEBYTECODE": "1"}
    ) as k:
        k.ok("import sys\nat_load = set(sys.modules)")
        k.ok("import array, numpy as np\nsound = array.array('h', range(8))")
        yield k


def test_loading_the_extension_imports_no_plug_in(kernel):
    kernel.ok("assert not {'tensorscope_signals', 'faulty'} & at_load")


def test_the_example_explains_and_fixes(kernel):
    report = kernel.run("frames = np.reshape(sound, 4)").report
    [finding] = report["findings"]
    assert (finding["rule"], finding["headline"]) == ("channel-count", "`sound` holds 2 channels")
    assert (report["tensors"][0]["dtype"], report["tensors"][0]["stats"]["max"]) == ("int16", 7)
    assert finding["fixes"][0]["checked"] == "values"
    kernel.apply(finding["fixes"][0])
    kernel.ok("assert frames[:, 1].tolist() == [1, 3, 5, 7]")


def test_a_broken_plug_in_takes_nothing_away(kernel):
    reply = kernel.run("grid = np.ones((2, 3))\nshares = grid / grid.sum(axis=1)")
    assert len(reply.contents("error")) == 1 and not reply.printed
    assert reply.report["findings"][0]["fixes"][0]["checked"] == "values"
    kernel.ok("assert 'faulty' in sys.modules")


def test_no_two_rules_share_an_id():
    assert [name for name, count in collections.Counter(rule.id for rule in all_rules()).items() if count > 1] == []
