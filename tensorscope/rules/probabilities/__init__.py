"""Values that are not probabilities."""
