"""Agents own the data and decide when a learner updates."""
