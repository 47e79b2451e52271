"""A request that the kernel will not answer."""


class Refusal(Exception):
    """Its text is shown to the user."""
