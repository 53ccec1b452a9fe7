"""Experience and its statistics."""
