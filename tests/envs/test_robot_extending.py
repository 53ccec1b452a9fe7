"""What a user adds to a robot's env: a task in YAML, a command and a randomiser."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import yaml
from robot_kit import ARM, ENGINES, QUADRUPED, on_each_engine, play, random_actions, robot, robots, slider

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.core.settings import configure
from rl_lab.robots.batching import batched
from rl_lab.robots.randomisers import Randomiser
from rl_lab.robots.tasks.commands import Command
from rl_lab.robots.terms import Reward

COMMANDS = "rl_lab.robots.tasks.commands"
CROUCH = f"""
_target_: rl_lab.robots.tasks.Walk
commands:
  height: {{_target_: {COMMANDS}.UniformCommand, ranges: {{height: [0.15, 0.25]}}, every: 0.1}}
  velocity:
    _target_: {COMMANDS}.UniformCommand
    ranges: {{forward: [0.4, 0.4], sideways: [0, 0], yaw_rate: [0, 0]}}
rewards:
  height: {{_target_: {__name__}.HeightError, weight: -10}}
  velocity: {{_target_: rl_lab.robots.terms.TrackVelocity, width: 0.4}}
"""


class HeightError(Reward):
    needs = "height"

    @batched
    def __call__(self, state):
        return np.abs(state.height - state.commanded("height")[..., 0])


class Waypoint(Command):
    """The way to a point on the ground, in the base's frame."""

    channels = (Channel("waypoint.x", "m"), Channel("waypoint.y", "m"))

    def __init__(self, robot, num_envs, key, *, reach: float = 2.0):
        self.reach, self.points = reach, np.zeros((num_envs, 3))

    def reset(self, state, streams):
        self.points[state.copies, :2] = streams.uniform(state.copies, -self.reach, self.reach, 2)

    def __call__(self, state):
        return state.to_base(self.points[state.copies])[:, :2]


class Misshapen(Waypoint):
    def __call__(self, state):
        return self.points[state.copies]


@dataclass(kw_only=True)
class Armature(Randomiser):
    range: tuple[float, float] = (0.0, 0.02)
    nominal = 0.0

    def reset(self, simulation, env_ids, streams):
        joints = len(simulation.robot.pose)
        simulation.parameters.added_armature[env_ids] = self.draw(streams, env_ids, *self.range, joints)


def test_a_task_in_yaml_has_several_commands_and_each_term_reads_its_own():
    settings = {
        "urdf": QUADRUPED,
        "task": yaml.safe_load(CROUCH),
        "sensors": {"command": {"_target_": "rl_lab.robots.sensors.Command"}},
        "engine": {"_target_": "rl_lab.physics.mujoco.MujocoEngine"},
        "physics": {"gravity": 0},
    }
    make = configure({"_target_": "rl_lab.envs.robots.RobotVectorEnv", **settings}, "env")
    env = make(None, 2)
    first = env.reset(np.arange(2), [0, 1])["command"]
    assert [each.name for each in env.observation_channels["command"]][:2] == ["height", "forward"]
    assert ((first[:, 0] > 0.15) & (first[:, 0] < 0.25)).all()
    np.testing.assert_allclose(first[:, 1:], [(0.4, 0, 0)] * 2)

    still = np.zeros((2, 8))
    seen, rewards, _, _ = env.step(still)
    expected = np.exp(-1) - 10 * np.abs(env.robot.start[2] - first[:, 0])
    np.testing.assert_allclose(rewards, 0.05 * expected, atol=1e-5)
    assert (seen["command"] == first).all()
    assert (env.step(still)[0]["command"][:, 0] != first[:, 0]).all()


def test_a_further_command_changes_no_other_draw_and_is_in_a_snapshot():
    task = ENGINES[1], "env/task=velocity", "env.task.every=0.1", "env/sensors=[command]"
    added = (
        f"+env.task.commands.lean={{_target_:{COMMANDS}.UniformCommand,ranges:{{lean:[-1,1]}},every:0.15}}"
    )
    plain, env, resumed = robot("a1", *task), robot("a1", *task, added), robot("a1", *task, added)
    actions = random_actions(env, 8)
    rows = play(env, actions, seed=4)
    assert np.array_equal(np.delete(rows, 3, axis=1), play(plain, actions, seed=4))
    assert len(set(rows[:, 3])) == 3
    resumed.load_state_dict(env.state_dict())
    assert np.array_equal(play(resumed, actions), play(env, actions))


def test_a_users_command_is_seeded_by_its_episode_and_resumed_by_replay():
    added = f"+env.task.commands.waypoint={{_target_:{__name__}.Waypoint,reach:0.5}}"
    env = robots(3, "a1", ENGINES[1], added, "env/sensors=[command]")
    ways = env.reset(np.arange(3), [1, 2, 1])["command"]
    assert ways.shape == (3, 2) and np.abs(ways).max() < 0.5
    assert (ways[0] == ways[2]).all() and (ways[0] != ways[1]).all()
    with pytest.raises(UserError, match="seed and actions"):
        env.state_dict()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            f"+env.task.commands.more={{_target_:{COMMANDS}.UniformCommand,ranges:{{forward:[0,1]}}}}",
            "two commands have the channel 'forward'",
        ),
        (
            f"+env.task.commands.more._target_={__name__}.Misshapen",
            r"Misshapen must give.*\(1, 2\).*\(1, 3\)",
        ),
        (f"+env.task.rewards.height._target_={__name__}.HeightError", "command has 'height'"),
    ],
)
def test_commands_that_do_not_fit_are_refused(override, message):
    with pytest.raises(UserError, match=message):
        robot("a1", ENGINES[1], "env/task=velocity", override).reset(seed=0)


@on_each_engine
def test_a_users_randomiser_draws_parameters_that_the_engine_applies(engine, tmp_path):
    (tmp_path / "slider.urdf").write_text(slider())
    added = f"+env.randomisers.armature={{_target_:{__name__}.Armature,range:[1,6]}}"
    settings = engine, added, "env/action=torque", "env.action.low_pass=null", "env/sensors=[motor_velocity]"
    env = robots(3, tmp_path / "slider.urdf", *settings)
    env.reset(np.arange(3), range(3))
    armature = env.simulation.parameters.added_armature
    assert np.ptp(armature) > 0.5
    speeds = env.step(np.ones((3, 1)))[0]["motor_velocity"]
    np.testing.assert_allclose(speeds, 10 / (2 + armature) * 0.05, rtol=1e-3)


def test_a_robot_is_immutable_and_changes_give_a_new_one():
    arm = robot(ARM, ENGINES[1]).robot
    assert "env.task.fixed.link" in arm.guesses
    for owner, name in ((arm, "scene"), (arm.motor, "kp"), (arm.legs, "frequency")):
        with pytest.raises(AttributeError):
            setattr(owner, name, None)
    for array in (arm.rest, arm.motor.kp):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1.0
    usual = arm.legs.frequency
    quicker = arm.with_legs(replace(arm.legs, frequency=2 * usual))
    assert (quicker.legs.frequency, arm.legs.frequency) == (2 * usual, usual)
