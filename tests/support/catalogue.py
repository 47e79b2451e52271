"""Prints docs/rules.md from the rules' docstrings."""

import inspect
import itertools
import sys

from tensorscope.rules import all_rules

INTRODUCTION = """# Rules

`make docs` writes this page from the rules' docstrings. A report names its rule in its last line.
`%config Tensorscope.ignore = ["broadcast-axis"]` silences one. Rules marked *traced* run under `%%tscope`."""


def catalogue():
    parts = [INTRODUCTION]
    built_in = [rule for rule in all_rules() if rule.module.__name__.startswith("tensorscope.")]
    for _, family in itertools.groupby(built_in, key=lambda rule: rule.family):
        rules = list(family)
        parts.append(f"## {inspect.getdoc(sys.modules[rules[0].module.__package__]).rstrip('.')}")
        for rule in rules:
            traced = " (*traced*)" if hasattr(rule.module, "inspect") and callable(rule.module.inspect) else ""
            parts += [f"### {rule.id}{traced}", inspect.getdoc(rule.module)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    sys.stdout.write(catalogue())
