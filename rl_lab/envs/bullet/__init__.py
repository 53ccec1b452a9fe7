"""The released import paths and `_target_`s of what is now in `rl_lab.robots`."""
