"""An example plug-in: an adapter for `array.array`, and a rule for interleaved audio."""
