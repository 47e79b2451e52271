"""Data that is lost without an error."""
