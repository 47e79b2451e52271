"""Rule tests as rows of a table."""

import pytest


def rows(columns, table):
    """Parametrise a test with `{name: row}`."""
    return pytest.mark.parametrize(columns, table.values(), ids=table)


def assert_mended(notebook, source, rule, check):
    result = notebook.run(source)
    assert result.rule == rule, result.finding or result.error
    result.apply()
    notebook.holds(check)


def assert_only_explained(notebook, source, rule, phrase):
    result = notebook.run(source)
    assert result.rule == rule, result.finding or result.error
    assert phrase in result.message
    assert not result.fixes
