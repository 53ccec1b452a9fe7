"""From a robot's file and config to what never changes about it."""
