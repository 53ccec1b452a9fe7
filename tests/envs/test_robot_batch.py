"""Robots in a batch: copies are independent, users' one-copy parts run, and a saved state goes on exactly."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict
from robot_kit import ARM, ENGINES, EVERY_RANDOMISER, numbers, on_each_engine, robot, robots

from rl_lab.core.errors import UserError
from rl_lab.core.state import pack, unpack
from rl_lab.envs.codec.spaces import unstack
from rl_lab.robots.batching import batched
from rl_lab.robots.sensor import Sensor
from rl_lab.robots.sensors import Imu
from rl_lab.robots.terms import Ending, Reward, Tilt

FLAWED = (
    *(EVERY_RANDOMISER, "env.randomisers.pushes.every=0.1", "env/sensors=[full]"),
    *("env.sensors.imu.noise=0.1", "env.sensors.imu.history=3", "env.sensors.motor_angle.dropout=0.3"),
    *("env.sensors.motor_velocity.rate=7", "env.sensors.motor_torque.bias_std=0.1"),
    "env/sensors@env.privileged=[imu]",
)
CASES = [("a1", *FLAWED, "env/task=velocity", "env.task.every=0.2"), ("minitaur", *FLAWED), (ARM, *FLAWED)]


class Odometer(Sensor):
    """Written as the first release asked: for one robot, with state and randomness of its own."""

    def __init__(self, info, **settings):
        feet = Box(-9.0, 9.0, (len(info.robot.feet),))
        super().__init__(
            Dict(path=Box(-99.0, 99.0, (1,)), foot_heights=feet, toe=Box(-9.0, 9.0, (2,))), **settings
        )

    def reset(self, rng):
        self.path = rng.uniform()

    def read(self, state):
        self.path += float(np.linalg.norm(state.mean_world_velocity)) + 1
        toe = state.link_position("FR_toe")[2], state.cast_rays(np.array([[0, 0, -1.0]]), 2.0)[0]
        return {"path": [self.path], "foot_heights": state.foot_positions[:, 2], "toe": toe}


class Inverted(Imu):
    def read(self, state):
        roll, pitch, yaw, *rates = super().read(state)
        return [-roll, -pitch, -yaw, *rates]


@dataclass(kw_only=True)
class Fatigue(Reward):
    rate: float = 1.0

    def __call__(self, state):
        self.sum = float(state.motor_torques @ state.motor_torques) + (self.sum if state.time > 0.06 else 0)
        return self.rate * self.sum + sum(state.foot_slips) + state.body_contacts


class CappedTilt(Tilt):
    def __call__(self, state):
        return min(super().__call__(state), 1e-4)


class Late(Ending):
    def __call__(self, state):
        return state.time > 0.32 and state.position[2] > state.collapsed_height


class FirstStep(Reward):
    fresh = True

    def reset(self, copies):
        self.fresh = True

    def __call__(self, state):
        earned, self.fresh = self.fresh / state.period, False
        return earned


class Steps(Reward):
    def reset(self, copies):
        self.count = getattr(self, "count", np.zeros(len(copies)))
        self.count[copies] = 0

    @batched
    def __call__(self, state):
        self.count += 1
        return self.count / state.period


class Confused(Reward):
    @batched
    def __call__(self, state):
        return state.position[2]


USERS = (
    *(f"+env.sensors.{name.lower()}._target_={__name__}.{name}" for name in ("Odometer", "Inverted")),
    *(f"+env.task.rewards.{name}._target_={__name__}.{name}" for name in ("Fatigue", "CappedTilt", "Steps")),
    f"+env.task.endings.late._target_={__name__}.Late",
)


def rows(env, step):
    """Each copy's observation, reward and termination."""
    seen, rewards, terminated, _ = step
    each = [numbers(unstack(env.observation_space, seen, copy)) for copy in range(env.num_envs)]
    return np.column_stack((each, rewards, terminated))


@on_each_engine
@pytest.mark.parametrize("case", [*CASES, ("a1", *USERS)], ids=["a1", "minitaur", "arm", "users"])
def test_an_episode_is_the_same_alone_and_among_others_that_reset_around_it(case, engine):
    batch, alone = robots(3, *case, engine), robots(1, *case, engine)
    actions = np.random.default_rng(0).uniform(-1, 1, (14, 3, *batch.action_space.shape))
    batch.reset(np.arange(3), [1, 2, 3])
    for action in actions[:4]:
        batch.step(action)
    first = unstack(batch.observation_space, batch.reset(np.array([1, 2]), [7, 4]), 0)
    assert (
        numbers(first) == numbers(unstack(alone.observation_space, alone.reset(np.arange(1), [7]), 0))
    ).all()
    for step, action in enumerate(actions[4:]):
        assert (rows(batch, batch.step(action))[1] == rows(alone, alone.step(action[1:2]))[0]).all()
        if step % 3 == 0:
            batch.reset(np.array([0, 2]), [step, step + 1])
    assert batch.info(1) == alone.info(0)


def test_users_parts_see_their_own_robot():
    env = robots(2, "a1", *USERS, "env/sensors=[full]")
    start = env.reset(np.arange(2), [0, 1])["path"]
    for action in np.random.default_rng(0).uniform(-1, 1, (7, 2, 12)):
        seen, _, terminated, _ = env.step(action)
    assert (np.floor(start) == 1).all()
    assert start[0] != start[1]
    assert (seen["inverted"][:, :3] == -seen["imu"][:, :3]).all()
    assert (seen["foot_heights"] == seen["foot_position"][:, 2::3]).all()
    upright = np.cos(seen["imu"][:, 0]) * np.cos(seen["imu"][:, 1])
    expected = [seen["foot_position"][:, 2], seen["base_pose"][:, 0] / upright]
    np.testing.assert_allclose(seen["toe"].T, expected, atol=1e-4)
    assert terminated.all()
    assert env.info(1)["totals"]["reward/Steps"] == pytest.approx(7 * 8 / 2)


def test_a_batched_term_of_the_wrong_shape_is_named():
    env = robots(4, "a1", f"+env.task.rewards.high._target_={__name__}.Confused")
    env.reset(np.arange(4), range(4))
    with pytest.raises(UserError, match=r"'high' must give one number for each of the 4 envs.*\(3,\)"):
        env.step(np.zeros((4, 12)))


@on_each_engine
def test_a_snapshot_outlasts_later_steps_and_knows_every_link(engine):
    env = robots(1, "a1", engine)
    env.reset(np.arange(1), [0])
    action = np.ones((1, 12))
    state = env.simulation.step(action, env.robot.rest + 0.3 * action)
    link = env.engine.links([env.robot.links["RL_lower"]]).position[:, 0]
    feet = env.engine.links(env.robot.foot_links[0]).position
    for _ in range(5):
        env.step(-action)
    np.testing.assert_allclose(state.link_position("RL_lower"), state.to_base(link), atol=1e-6)
    np.testing.assert_allclose(state.foot_positions, state.to_base(feet), atol=1e-12)


@pytest.mark.parametrize("case", CASES, ids=["a1", "minitaur", "arm"])
def test_a_saved_state_goes_on_exactly_on_mujoco_whatever_the_threads(case, tmp_path, monkeypatch):
    first = robots(3, *case, ENGINES[1])
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    second = robots(3, *case, ENGINES[1])
    actions = np.random.default_rng(0).uniform(-1, 1, (20, 3, *first.action_space.shape))

    def play(env, actions):
        played = []
        for step, action in enumerate(actions):
            played.append(rows(env, env.step(action)))
            if step == 6:
                env.reset(np.array([1]), [9])
        return np.array(played), [env.info(copy) for copy in range(3)]

    first.reset(np.arange(3), [1, 2, 3])
    play(first, actions[:10])
    torch.save(pack(first.state_dict()), tmp_path / "state.pt")
    second.reset(np.arange(3), [4, 5, 6])
    second.load_state_dict(unpack(torch.load(tmp_path / "state.pt", weights_only=True)))
    np.testing.assert_equal(play(second, actions[10:]), play(first, actions[10:]))
    assert first.exact_state


def test_a_users_part_is_resumed_by_replay():
    assert not robots(1, "a1", ENGINES[1], USERS[0]).exact_state


def test_a_term_written_for_one_robot_is_reset_with_its_own_copy():
    env = robots(3, "a1", ENGINES[1], f"+env.task.rewards.first._target_={__name__}.FirstStep")
    env.reset(np.arange(3), range(3))
    for restarted in range(3):
        env.step(np.zeros((3, len(env.action_channels))))
        assert [env.info(copy)["totals"]["reward/first"] for copy in range(3)] == pytest.approx([1, 1, 1])
        env.reset(np.array([restarted]), [0])


@on_each_engine
@pytest.mark.parametrize("task", ["velocity", "push"])
def test_the_step_that_diverges_is_in_no_total_and_moves_nothing(engine, task):
    cube = "+env.objects.cube={box:[0.1,0.1,0.1],position:[1,0,0.5]}"
    settings = engine, f"env/task={task}", cube, "env/sensors=[motor_angle]"
    if task == "push":
        settings += ("env.task.link=FR_toe",)
    env, resumed = (robots(1, "a1", *settings) for _ in range(2))
    for each in (env, resumed):
        each.reset(np.arange(1), [0])
    env.engine.push((2, 0, 0))
    for _ in range(4):
        seen = env.step(np.full((1, 12), 0.3))[0]
    totals = env.info(0)["totals"]
    assert env.robot_state().position[0, 0] > 0.1
    if env.exact_state:
        resumed.load_state_dict(unpack(pack(env.state_dict())))
    for each in (env, resumed) if env.exact_state else (env,):
        each.engine.push((300, 0, 0))
        assert each.step(np.zeros((1, 12)))[0]["motor_angle"] == pytest.approx(seen["motor_angle"])
        assert each.info(0)["totals"] == pytest.approx(totals | {"ending/diverged": 1})


@on_each_engine
def test_a_diverged_copy_is_cut_short_unpaid_and_said(engine, caplog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = robots(2, "a1", engine)
    env.reset(np.arange(2), [0, 1])
    env.engine.push((np.nan, 0, 0), np.array([1]))
    step = env.step(np.zeros((2, 12)))
    assert np.isfinite(rows(env, step)).all()
    assert (step[1] != 0).tolist() == (~step[3]).tolist() == [True, False]
    assert [env.info(copy)["totals"]["ending/diverged"] for copy in range(2)] == [0, 1]
    assert "diverged" in caplog.text
    assert not list(tmp_path.iterdir())


def test_robot_env_is_a_gymnasium_env_with_checked_keys():
    from rl_lab.core.settings import configure

    node = {
        "_target_": "rl_lab.envs.robots.RobotEnv",
        "robot": {"_target_": "rl_lab.robots.robot.Robot", "model": "a1/a1.urdf"},
        "task": {"_target_": "rl_lab.robots.tasks.Walk", "rewards": {}},
        "sensors": {"imu": {"_target_": "rl_lab.robots.sensors.Imu"}},
        "action": {"repeat": 2},
    }
    env = configure(node, "env")()
    env.reset(seed=0)
    assert env.step(np.zeros(12))[4]["totals"]["seconds"] == 0.01
    assert type(env) is type(robot("a1"))
    with pytest.raises(UserError, match=r"env.sensor: unknown key"):
        configure(node | {"sensor": {}}, "env")
