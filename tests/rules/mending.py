"""Tables that mix mistakes with a fix and mistakes that are only explained."""

from tests.rules.tables import assert_mended, rows


def table(examples):
    """Rows are (rule, source, outcome): what must hold after the first fix, or None if there may be no fix."""
    return rows(("rule", "source", "outcome"), examples)


def check(notebook, rule, source, outcome):
    if outcome is not None:
        return assert_mended(notebook, source, rule, outcome)
    result = notebook.run(source)
    assert result.rule == rule, result.finding or result.error
    assert not result.fixes, result.added()
    return None
