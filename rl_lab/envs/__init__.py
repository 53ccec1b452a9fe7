"""Environments, and the conversion between their spaces and flat arrays."""
