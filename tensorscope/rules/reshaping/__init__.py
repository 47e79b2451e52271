"""Views, reshapes and permutations."""
