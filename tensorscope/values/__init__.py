"""Statistics and heatmap reduction, written once for every framework."""

ELEMENTS_READ = 500_000_000
"""For all the tensors of one report together."""
