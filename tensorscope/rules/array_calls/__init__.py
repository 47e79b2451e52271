"""Making, extending and filling arrays."""
