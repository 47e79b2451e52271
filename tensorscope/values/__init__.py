"""Statistics and heatmap reduction, written once for every framework."""
