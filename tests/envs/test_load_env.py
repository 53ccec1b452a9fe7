import numpy as np
import pytest
from lab_kit import tiny

import rl_lab
from rl_lab.core.errors import UserError


def test_a_runs_env_has_its_wrappers_and_time_limit_and_takes_overrides(here):
    stack = "+env.wrappers.stack={_target_: gymnasium.wrappers.FrameStackObservation, stack_size: 2}"
    run = rl_lab.train(tiny(stack, "steps=20", "env.num_envs=2", "env.max_episode_steps=5"))
    env, policy = rl_lab.load_env(run, ["env.kwargs.g=3"]), rl_lab.load_policy(run)
    observation, _ = env.reset(seed=0)
    assert (np.shape(observation), env.unwrapped.g) == ((2, 3), 3)
    assert [env.step(policy(observation))[3] for _ in range(5)] == [False] * 4 + [True]
    for override in ("env.kwargs.g=3,4", "seed=1"):
        with pytest.raises(UserError, match="give one value each"):
            rl_lab.load_env(run, [override])


def test_a_users_batched_simulator_trains_from_yaml_and_loads_as_one_env(here):
    (here / "env").mkdir()
    (here / "env/walkers.yaml").write_text("_target_: toys.Walkers\neval_batch: 2\n")
    run = rl_lab.train(["--config-dir", ".", *tiny("env.num_envs=5", "eval.episodes=3", env="walkers")])
    env = rl_lab.load_env(run)
    assert env.unwrapped.num_envs == 1
    assert env.observation_space.contains({k: np.float32(v) for k, v in env.reset(seed=0)[0].items()})
