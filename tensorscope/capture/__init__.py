"""From a traceback to a Scene."""
