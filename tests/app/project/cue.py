"""A test of pure recall."""

import gymnasium
from gymnasium.spaces import Discrete

BLANK, QUESTION = 2, 3


class Cue(gymnasium.Env):
    """Shows 0 or 1, and `wait` steps later pays 1 for that action and -1 for the other. A guess earns 0."""

    observation_space, action_space = Discrete(4), Discrete(2)

    def __init__(self, render_mode=None, *, wait: int = 20):
        self.wait = wait

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.age = int(self.np_random.integers(2)), 0
        return self.cue, {}

    def step(self, action):
        if self.age == self.wait:
            return BLANK, 1.0 if action == self.cue else -1.0, True, False, {}
        self.age += 1
        return QUESTION if self.age == self.wait else BLANK, 0.0, False, False, {}
