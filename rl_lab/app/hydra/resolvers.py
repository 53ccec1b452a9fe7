"""Values that follow from the robot's file, so that one experiment suits any. A run stores the numbers."""

from pathlib import Path

from omegaconf import DictConfig, OmegaConf


def register() -> None:
    OmegaConf.register_new_resolver("rl_lab.from_mjcf", from_mjcf, replace=True)
    OmegaConf.register_new_resolver("rl_lab.steps_in", steps_in, replace=True)


def from_mjcf(key: str, otherwise: float, *, _root_: DictConfig) -> float:
    """`${rl_lab.from_mjcf:time_step,0.01}` is the MJCF's own `env.physics.time_step`, or 0.01 without one."""
    path = OmegaConf.select(_root_, "env.mjcf")
    if not isinstance(path, str):
        return otherwise
    from rl_lab.robots.model.mjcf.options import read_physics

    return read_physics(Path(path)).get(key, otherwise)


def steps_in(seconds: float, *, _root_: DictConfig) -> int:
    """`${rl_lab.steps_in:0.04}` is the whole number of physics steps that is nearest to 0.04 s."""
    time_step = OmegaConf.select(_root_, "env.physics.time_step")
    if not isinstance(time_step, int | float) or not time_step > 0:
        return 1  # The check of that key says what is wrong.
    return max(round(seconds / time_step), 1)
