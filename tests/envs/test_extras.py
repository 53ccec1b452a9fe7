"""What an env offers is found beneath its wrappers."""

import gymnasium
import toys

from rl_lab.envs.adapters.gym_vector import GymVectorEnv
from rl_lab.envs.extras import GoalReward, GoalTermination, RobotExtras, control_period, find


class Reacher(gymnasium.Env):
    observation_space = action_space = toys.UNIT
    dt, robot = 0.5, "not one of ours"

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -abs(achieved_goal - desired_goal)


class Forwarding(gymnasium.Env):
    def __getattr__(self, name):
        return getattr(Reacher(), name)


def test_the_outermost_layer_that_offers_an_extra_decides():
    wrapper = gymnasium.Wrapper(Reacher())
    vector = GymVectorEnv([gymnasium.Wrapper(wrapper)])
    assert find(vector, GoalReward).compute_reward(1, 3, {}) == -2
    assert control_period(vector) == 0.5
    wrapper.dt, wrapper.compute_reward = 2, None
    assert control_period(vector) == 2
    assert find(vector, GoalReward) is None


def test_an_extra_needs_all_its_members_which_may_be_forwarded():
    assert find(Reacher(), GoalTermination) is None
    assert find(Reacher(), RobotExtras) is None
    assert control_period(Forwarding()) == 0.5
