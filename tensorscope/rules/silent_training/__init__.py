"""Training that runs and does not learn."""
