"""A learned model of the environment: training it, validating it, and rolling it out."""
