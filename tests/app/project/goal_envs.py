"""Small goal-conditioned envs."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Bits(gymnasium.Env):
    """Flip bits until they match the goal: the task of Andrychowicz et al. (2017), which chance never solves.

    As in panda-gym, success terminates, and nothing but `step` says so.
    """

    def __init__(self, render_mode=None, *, size: int = 4):
        bits = spaces.MultiBinary(size)
        self.observation_space = spaces.Dict(achieved_goal=bits, desired_goal=bits)
        self.action_space = spaces.Discrete(size)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bits, self.goal = self.np_random.integers(2, size=(2, self.action_space.n), dtype=np.int8)
        return {"achieved_goal": self.bits.copy(), "desired_goal": self.goal}, {}

    def step(self, action):
        self.bits[action] ^= 1
        reward = float(self.compute_reward(self.bits, self.goal, {}))
        observation = {"achieved_goal": self.bits.copy(), "desired_goal": self.goal}
        return observation, reward, reward == 0, False, {"is_success": reward == 0}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return (achieved_goal == desired_goal).all(-1) - 1.0


class Line(gymnasium.Env):
    """A walk on whole numbers. The observation names its episode and its step, so a test can look it up.

    A crash costs 10 and terminates under any goal. Whether a goal does is up to `terminates`.
    """

    def __init__(self, render_mode=None, *, terminates: bool = True, dense: bool = False):
        place = spaces.Box(-np.inf, np.inf, (1,), np.float64)
        name = spaces.Box(0, np.inf, (2,))
        self.observation_space = spaces.Dict(observation=name, achieved_goal=place, desired_goal=place)
        self.action_space = spaces.Box(-1, 1, (1,))
        self.terminates, self.dense, self.episodes = terminates, dense, {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.name, self.goal = self.np_random.integers(2**24), self.np_random.choice([-2.0, 2.0])
        self.path = self.episodes[self.name] = [(0.0, False)]
        return self.observe(), {}

    def observe(self):
        return {
            "observation": np.float32([self.name, len(self.path) - 1]),
            "achieved_goal": np.array([self.path[-1][0]]),
            "desired_goal": np.array([self.goal]),
        }

    def step(self, action):
        place, crashed = self.path[-1][0] + np.rint(1.49 * action[0]), self.np_random.random() < 0.05
        self.path.append((place, crashed))
        reward = self.compute_reward(np.array([place]), np.array([self.goal]), {}) - 10 * crashed
        success = place == self.goal
        terminated = crashed or (success and self.terminates)
        return self.observe(), float(reward), terminated, False, {"is_success": success}

    def compute_reward(self, achieved_goal, desired_goal, info):
        distance = np.linalg.norm(achieved_goal - desired_goal, axis=-1)
        return -distance if self.dense else -1.0 * (distance > 0)


class DeclaredLine(Line):
    """As in Gymnasium-Robotics' mazes, its functions give one value for a whole batch."""

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -1.0 * (np.linalg.norm(achieved_goal - desired_goal) > 0)

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return self.terminates and bool(np.linalg.norm(achieved_goal - desired_goal) == 0)
