"""Many values where one is needed."""
