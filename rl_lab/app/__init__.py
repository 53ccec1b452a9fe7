"""The command line and the Hydra configs behind it."""
