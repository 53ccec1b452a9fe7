"""Stepping a robot in an engine: actions, physical parameters and random streams."""
