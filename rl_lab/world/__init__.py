"""Fitting, judging and imagining with a learned model of the environment."""
