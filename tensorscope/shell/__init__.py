"""Everything that touches IPython: hooks, magics, settings, the comm and the widget."""
