"""Dyna with the simulator itself in the model's place, which bounds what a model can give its learner.

It takes rl-lab's overrides, for one copy of a PyBullet walker, or of a robot with `env/engine=mujoco`:

    python benchmarks/true_model.py algorithm=dyna env=hopper algorithm.rollout.per_step=4
"""

import sys
from functools import cached_property
from unittest import mock

import numpy as np
import torch

import rl_lab
from rl_lab.agents.dyna import DynaAgent
from rl_lab.app.runs import build
from rl_lab.core.specs import Transition
from rl_lab.envs.build import build_env


class Robot:
    def __init__(self, vector):
        self.save, self.restore, self.step = vector.state_dict, vector.load_state_dict, vector.step


class Walker:
    def __init__(self, vector):
        self.env = vector.envs[0].unwrapped

    def save(self):
        env = self.env
        return env._p.saveState(), env.potential, env.robot.initial_z, env.robot.feet_contact.copy()

    def restore(self, state):
        env = self.env
        saved, env.potential, env.robot.initial_z, env.robot.feet_contact[:] = state
        env._p.restoreState(saved)

    def step(self, actions):
        return [np.array([part]) for part in self.env.step(actions[0])[:4]]


class TrueModel(DynaAgent):
    """Its rollouts branch from saved states of the training env, which is then put back."""

    env = None

    def __init__(self, parts, **settings):
        super().__init__(parts, **settings)
        self.starts, self.rollouts_due, self.now = [], 0, None

    @cached_property
    def simulator(self):
        vector = self.env.vector  # A dry run builds the agent before there is one.
        return Robot(vector) if vector.exact_state else Walker(vector)

    def act(self, observation):
        self.starts.append((self.now or self.simulator.save(), observation))
        self.now = None
        return super().act(observation)

    def _refit(self, max_updates=None):
        self.trust, self.fitted = 1.0, self.step

    def _imagine(self, steps):
        self.now = self.simulator.save()  # The next start too.
        self.rollouts_due += self.rollouts_per_step * steps
        while self.rollouts_due >= 1:
            self.rollouts_due -= 1
            self._branch(*self.starts[self.rng.integers(len(self.starts))])
        self.simulator.restore(self.now)

    @torch.no_grad()
    def _branch(self, state, observation):
        self.simulator.restore(state)
        codec, steps = self.env.codec, []
        for left in reversed(range(self.rollout_length)):
            action = self.exploration.act(observation, self.step)
            action = np.clip(action + self.rollout.action_noise * self.rng.normal(size=action.shape), -1, 1)
            seen, reward, terminated, diverged = self.simulator.step(codec.actions.decode(action))
            next_observation, last = codec.observations.encode_batch(seen), terminated | diverged | (not left)
            steps.append((observation, action, reward, next_observation, terminated.copy(), last))
            observation = next_observation
            if last:
                break
        self.imagined.add(Transition(*map(np.concatenate, zip(*steps, strict=True))))

    def artifacts(self):
        return {}


def remembered(*arguments):
    TrueModel.env = build_env(*arguments)
    return TrueModel.env


with mock.patch.object(build, "build_env", remembered):
    rl_lab.train([*sys.argv[1:], "algorithm.agent=__main__.TrueModel"])
