"""A lamp is lit on the left or the right of a picture, and the action must say which."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Lights(gymnasium.Env):
    def __init__(self, render_mode=None, *, discrete: bool = False):
        picture = Box(0, 255, (20, 24, 2), np.uint8)
        self.observation_space = Dict(
            camera=picture, speed=Box(-1, 1, (2,)), privileged=Dict(above=picture, mass=Box(-1, 1, (1,)))
        )
        self.action_space = Discrete(2) if discrete else Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.frames = [self.draw()] * 2
        return self.seen(), {}

    def step(self, action):
        sign = 2 * action - 1 if isinstance(self.action_space, Discrete) else action[0]
        reward = float(sign if self.right else -sign)
        self.frames = [self.frames[1], self.draw()]
        return self.seen(), reward, False, False, {}

    def draw(self):
        self.right = bool(self.np_random.integers(2))
        frame = self.np_random.integers(40, size=(20, 24), dtype=np.uint8)
        frame[6:14, 14:22] += np.uint8(200 * self.right)
        frame[6:14, 2:10] += np.uint8(200 * (not self.right))
        return frame

    def seen(self):
        picture, speed = np.stack(self.frames, -1), self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return {"camera": picture, "speed": speed, "privileged": {"above": picture[::-1], "mass": speed[:1]}}
