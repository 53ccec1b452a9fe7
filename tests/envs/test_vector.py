from functools import partial

import numpy as np
import pytest
import torch
import toys
from gymnasium import spaces

from rl_lab.core.errors import UserError
from rl_lab.envs.build import EnvSettings, build_eval_env
from rl_lab.envs.vector import SingleEnv
from rl_lab.envs.wrappers import Select
from rl_lab.models.controller import Controller, Driver
from rl_lab.runtime.evaluation import play


def walk(env, steps, seed=0):
    rng = np.random.default_rng(seed)
    taken = [env.step(rng.uniform(-1, 1, (env.num_envs, 1)).astype(np.float32)) for _ in range(steps)]
    return [[column.tolist() for column in step] for step in taken]


def test_a_batched_simulator_is_stepped_once_and_agrees_with_single_envs():
    batched = toys.batched(toys.Walkers, num_envs=5, max_episode_steps=6)
    single = toys.batched(lambda: SingleEnv(toys.Walkers()), num_envs=5, max_episode_steps=6)
    steps = walk(batched, 30)
    assert steps == walk(single, 30)
    assert np.any([step[4] for step in steps]) and np.any([step[5] for step in steps])
    assert batched.vector.steps == 30


def test_wrappers_apply_to_a_batched_simulator():
    wrapped = toys.batched(toys.Walkers, num_envs=3, wrappers=[partial(Select, drop=["privileged"])])
    assert wrapped.observation.tolist() == toys.batched(toys.Walkers, num_envs=3).observation[:, :1].tolist()


@pytest.mark.parametrize(("saves", "loads"), [(False, False), (True, True), (False, True)])
@pytest.mark.parametrize("steps", [0, 3, 8, 21])
def test_episodes_of_different_ages_resume_exactly(saves, loads, steps):
    first, second = (
        toys.batched(partial(toys.Walkers, exact_state=exact), seed, num_envs=6, max_episode_steps=8)
        for seed, exact in enumerate([saves, loads])
    )
    walk(first, steps)
    second.load_state_dict(first.state_dict())
    assert not second.restarted
    assert second.vector.steps == (0 if saves else first.lengths.max())
    assert walk(second, 20, seed=1) == walk(first, 20, seed=1)
    assert second.returns.tolist() == first.returns.tolist()


@pytest.mark.parametrize(("eval_batch", "num_envs"), [(4, 4), (6, 4), (64, 7)])
def test_a_batch_evaluates_the_episodes_that_one_env_would(eval_batch, num_envs):
    def episodes(eval_batch):
        env = build_eval_env(partial(toys.Walkers, eval_batch=eval_batch), EnvSettings(), 7)
        played = play(env, lambda rows, first: rows[:, :1], 7, np.random.default_rng(0))
        return env.num_envs, [(episode.reward, episode.length, episode.totals) for episode in played]

    expected = episodes(1)[1]
    assert len({length for _, length, _ in expected}) > 1
    assert episodes(eval_batch) == (num_envs, expected)


@pytest.mark.parametrize("value", [4, 8])
def test_a_discrete_observation_outside_its_space_is_named(value):
    class Faulty(toys.Constant):
        observation_space = spaces.Dict(cue=spaces.Discrete(3, start=5))

        def observe(self):
            return {"cue": value}

    with pytest.raises(UserError, match=f"cue is {value}, outside"):
        toys.batched(Faulty)


def test_a_controllers_carry_lasts_for_one_episode_of_its_own_env():
    class Clock(Controller):
        def __init__(self):
            super().__init__()
            self.tick = torch.nn.Buffer(torch.full((2, 1), 0.25))

        def act(self, observation, carry, noise=None):
            carry = self.tick + (0 if carry is None else carry)
            return carry.clone(), carry

    lengths = iter([2, 3])
    env = toys.batched(lambda: toys.Constant(ends_at=next(lengths)), num_envs=2)
    play(env, Driver(Clock()), 4, np.random.default_rng(0))
    assert [(4 * np.ravel(each.unwrapped.received)).tolist() for each in env.vector.envs] == [
        [1, 2, 1, 2, 1, 2],
        [1, 2, 3, 1, 2, 3],
    ]
