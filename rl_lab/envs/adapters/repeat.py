"""Action repeat for any Gymnasium env."""

from typing import Any

import gymnasium
import numpy as np

from rl_lab.envs.extras import control_period


class ActionRepeat(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Holds each action for `repeat` steps, or until the episode ends, and sums their rewards."""

    def __init__(self, env: gymnasium.Env[Any, Any], repeat: int) -> None:
        super().__init__(env)
        self.repeat = repeat
        if period := control_period(env):
            self.dt = period * repeat
        if fps := env.metadata.get("render_fps"):
            self.metadata = env.metadata | {"render_fps": fps / repeat}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self.repeat):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += reward if isinstance(reward, float) else np.asarray(reward, float).item()
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info
