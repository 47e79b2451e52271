from tensorscope.rules import all_rules


def family(name):
    """The ids of a family's rules."""
    return {rule.id for rule in all_rules() if rule.family == name}
