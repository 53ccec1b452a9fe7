"""An env with several discrete actions."""

import gymnasium
import numpy as np
from gymnasium import spaces

SPACES = {
    "dials": lambda: spaces.MultiDiscrete([[3, 5], [1, 2]], np.int16, start=[[-1, 10], [4, 0]]),
    "switches": lambda: spaces.MultiBinary([2, 2]),
    "both": lambda: spaces.Dict(
        gear=spaces.Discrete(3, start=1), lamps=spaces.Tuple([spaces.MultiBinary(2)])
    ),
}


class Panel(gymnasium.Env):
    """Shows a setting of its controls, and pays 1 for copying it exactly."""

    def __init__(self, render_mode=None, *, kind: str = "dials"):
        self.observation_space, self.action_space = SPACES[kind](), SPACES[kind]()

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.shown = self.observation_space.sample()
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action)
        given, wanted = (spaces.flatten(self.action_space, each) for each in (action, self.shown))
        self.shown = self.observation_space.sample()
        return self.shown, float((given == wanted).all()), False, False, {}
