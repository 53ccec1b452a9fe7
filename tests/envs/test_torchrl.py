from functools import partial

import numpy as np
import pytest

from rl_lab.core.errors import UserError
from rl_lab.envs.build import EnvSettings, build_env
from rl_lab.envs.torchrl import make


def started(factory, kwargs=None, **settings):
    env = build_env(partial(make, factory=factory, kwargs=kwargs), EnvSettings(**settings))
    env.start(np.random.default_rng(0))
    return env


@pytest.mark.parametrize("column", [False, True])
def test_a_locked_batch_pays_its_unscaled_action_and_is_cut_by_the_time_limit(column):
    env = started("torchrl_examples.Nodes", {"column": column}, max_episode_steps=3)
    spec = env.codec.spec()
    assert (env.num_envs, spec.one_hot, spec.bounded) == (2, ((0, 3),), False)
    steps = [env.step(np.float32([[7.5], [-300]])) for _ in range(3)]
    for step in steps:
        assert step.reward.tolist() == [7.5, -300]
        assert np.sort(step.next_observation).tolist() == [[0, 0, 1]] * 2
        assert not step.terminated.any()
    assert [step.truncated.tolist() for step in steps] == [[False, False], [False, False], [True, True]]


def test_a_partial_reset_leaves_the_other_copy_running():
    env = started("torchrl_examples.Counters")
    assert env.codec.spec().channels == ("inner.count.0", "inner.odd.0", "inner.odd.1")
    steps = [env.step(np.float32([[3], [1]])) for _ in range(4)]
    assert [step.observation[:, 0].tolist() for step in steps] == [[0, 0], [1, 1], [0, 2], [1, 0]]
    assert [step.next_observation[:, 0].tolist() for step in steps] == [[1, 1], [2, 2], [1, 3], [2, 1]]
    assert [step.terminated.tolist() for step in steps] == [[0, 0], [1, 0], [0, 1], [1, 0]]
    assert steps[0].reward.tolist() == [3, 1]
    assert steps[0].next_observation[0, 1:].tolist() == [0, 1]


def test_torchrls_pendulum_follows_its_equation_in_every_copy():
    env = started("torchrl.envs.PendulumEnv", num_envs=2)
    names = env.codec.spec().channels
    angle, speed = (env.observation[:, names.index(name)] for name in ("th.0", "thdot.0"))
    step = env.step(np.float32([[0.5], [-1]]))
    torque = np.array([1.0, -2.0])
    assert angle[0] != angle[1]
    expected = speed + (15 * np.sin(angle) + 3 * torque) * 0.05
    assert step.next_observation[:, names.index("thdot.0")] == pytest.approx(expected, abs=1e-5)


def test_specs_that_do_not_match_are_explained():
    with pytest.raises(UserError, match="does not match its specs"):
        started("torchrl_examples.Nodes", {"nodes": 4})


def test_a_fault_in_the_users_env_stays_theirs():
    with pytest.raises(ValueError, match="a fault of the user's"):
        started("torchrl_examples.Counters", {"broken": True})


def test_a_locked_batch_cannot_be_resized():
    with pytest.raises(UserError, match="locked to a batch of 2"):
        started("torchrl_examples.Nodes", num_envs=4)
