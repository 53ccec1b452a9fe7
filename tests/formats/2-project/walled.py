import gymnasium
import numpy as np
from gymnasium.spaces import Box


class Walled(gymnasium.Env):
    observation_space = action_space = Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.at, {}

    def step(self, action):
        self.at = np.clip(self.at + 0.1 * action, -1, 1)
        return self.at, -float(abs(self.at[0])), False, False, {}
