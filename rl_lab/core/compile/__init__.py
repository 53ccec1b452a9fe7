"""Turning an update into native code."""
