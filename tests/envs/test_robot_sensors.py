"""The packaged sensors on real physics, and their configuration."""

import dataclasses
import json

import numpy as np
import pytest
from gymnasium.spaces import Box
from physics_kit import place
from robot_kit import ARM, ENGINES, EVERY_RANDOMISER, play, random_actions, robot
from scipy.spatial.transform import Rotation

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.robots.sensor import Sensor
from rl_lab.robots.sensors.suite import AmbiguousDtypeError


@pytest.fixture(scope="module", params=ENGINES)
def a1(request):
    return robot("a1", request.param, "env/sensors=[full]", "env/randomisers=[]")


def test_a_standing_a1(a1):
    a1.reset(seed=0)
    seen = [a1.step(np.zeros(12)) for _ in range(40)][-1][0]
    height = seen["base_pose"][0]
    assert height == pytest.approx(0.255, abs=0.004)
    np.testing.assert_allclose(seen["accelerometer"], [0, 0, 9.81], atol=0.3)
    np.testing.assert_allclose(seen["motor_angle"], [0, 0.9, -1.8] * 4, atol=0.12)
    np.testing.assert_allclose(
        seen["motor_torque"], 60 * ([0, 0.9, -1.8] * 4 - seen["motor_angle"]), atol=0.2
    )
    assert seen["foot_contact"].tolist() == [1] * 4
    feet = seen["foot_position"].reshape(4, 3)
    assert np.sign(feet[:, :2]).tolist() == [[1, -1], [1, 1], [-1, -1], [-1, 1]]
    np.testing.assert_allclose(feet[:, 2], 0.02 - height, atol=0.01)
    assert seen["range_scan"][2] == pytest.approx(height / np.sin(0.6 + seen["imu"][1]), rel=0.01)


def test_an_a1_in_flight_reads_in_its_own_frame(a1):
    a1.reset(seed=0)
    facing_y_nose_down = Rotation.from_euler("xyz", (0, 0.3, np.pi / 2)).as_matrix()
    place(a1.engine, (0, 0, 5), facing_y_nose_down, a1.robot.pose)
    a1.engine.push((0, 1, 0))
    a1.step(np.zeros(12))
    seen = a1.step(np.zeros(12))[0]
    pitch, fall = 0.3, 0.981
    np.testing.assert_allclose(seen["imu"], [0, pitch, np.pi / 2, 0, 0, 0], atol=0.01)
    expected = [np.cos(pitch) + fall * np.sin(pitch), 0, np.sin(pitch) - fall * np.cos(pitch)]
    np.testing.assert_allclose(seen["base_velocity"], expected, atol=0.02)
    np.testing.assert_allclose(seen["accelerometer"], 0, atol=0.2)
    assert not seen["foot_contact"].any()
    assert (seen["range_scan"] == 3).all()


def test_a_turntables_rate_is_about_the_bases_own_axes(a1):
    a1.reset(seed=0)
    on_its_side = Rotation.from_euler("x", np.pi / 2).as_matrix()[None]
    state = a1.simulation.reset(np.arange(1))
    state = dataclasses.replace(state, rotation=on_its_side, world_angular_velocity=np.array([[0, 0, 2.0]]))
    np.testing.assert_allclose(state.angular_velocity, [[0, 2, 0]], atol=1e-12)
    np.testing.assert_allclose(state.roll_pitch_yaw, [[np.pi / 2, 0, 0]], atol=1e-12)


def test_sets_merge_and_one_override_changes_or_removes_one_sensor():
    env = robot(
        "a1",
        *(
            "env/sensors=[motors,proprio,range_scan]",
            "env.sensors.motor_torque=null",
            "~env.sensors.motor_velocity",
        ),
        *("env.sensors.imu.channels=[pitch_rate,roll]", "env.sensors.imu.history=2"),
        *("env.sensors.range_scan.rows=3", "env.sensors.motor_angle.dtype=float16"),
    )
    seen, _ = env.reset(seed=0)
    shapes = {"imu": (4,), "last_action": (12,), "motor_angle": (12,), "range_scan": (3, 5)}
    assert {name: value.shape for name, value in seen.items()} == shapes
    assert env.observation_channels["imu"][1:3] == [
        Channel("roll", "rad"),
        Channel("pitch_rate[t-1]", "rad/s"),
    ]
    assert seen["motor_angle"].dtype == np.float16
    assert (np.diff(seen["range_scan"], axis=0) < 0).all()
    assert json.loads(json.dumps(env.deployment, allow_nan=False))["sensors"]["imu"]["history"] == 2


def test_flaws_and_randomisers_keep_the_layout_and_the_bounds(a1):
    flaws = [f"env.sensors.{name}.noise=1000" for name in a1.observation_space]
    env = robot("a1", "env/sensors=[full]", EVERY_RANDOMISER, "env.sensors.imu.latency=0.1", *flaws)
    assert (env.observation_space, env.observation_channels) == (
        a1.observation_space,
        a1.observation_channels,
    )
    assert env.reset(seed=0)[0] in env.observation_space
    assert all(env.step(action)[0] in env.observation_space for action in random_actions(env, 10))


@pytest.mark.parametrize("name", ["minitaur", "a1", ARM])
def test_rewards_do_not_depend_on_sensors_or_rendering(name):
    few = robot(name, "env/sensors=[motor_angle]", EVERY_RANDOMISER)
    many = robot(
        name,
        *(
            "env/sensors=[full]",
            "env.sensors.imu.noise=1",
            "env/sensors@env.privileged=[full]",
            EVERY_RANDOMISER,
        ),
        *("+env.camera.width=16", "+env.camera.height=16"),
        render_mode="rgb_array",
    )
    actions = random_actions(few, 30)
    first = play(many, actions[:15], seed=1)
    many.render()
    assert (play(few, actions, seed=1)[:, -1] == np.vstack([first, play(many, actions[15:])])[:, -1]).all()


@pytest.mark.parametrize(("layout", "keys"), [("dict", ["imu", "last_action"]), ("flat", ["observation"])])
def test_privileged_sensors_are_apart_and_escape_the_latency_randomiser(layout, keys):
    env = robot(
        "a1",
        *("env/sensors=[imu,last_action]", "env/sensors@env.privileged=[imu]", f"env.observation={layout}"),
        *("env/randomisers=[latency]", "env.randomisers.latency.range=[0.1,0.1]"),
    )
    assert list(env.observation_space) == list(env.observation_channels) == [*keys, "privileged"]
    actions = random_actions(env, 6)
    rows = play(env, actions, seed=0)
    assert (rows[2:, :6] == rows[:-2, 18:24]).all()
    assert (rows[:, 6:18] == np.float32(actions)).all()


class Altimeter(Sensor):
    def __init__(self, info, *, offset: float = 0.0, **settings):
        super().__init__(Box(0.0, 10.0, (1,)), [Channel("height", "m")], **settings)
        self.offset = offset

    def read(self, state):
        return [state.position[2] + self.offset]


def test_a_users_sensor_is_one_class_and_one_entry():
    env = robot("a1", f"+env.sensors.altimeter={{_target_: {__name__}.Altimeter, offset: 1, history: 2}}")
    np.testing.assert_allclose(env.reset(seed=0)[0]["altimeter"], [1.27, 1.27], atol=0.005)


@pytest.mark.parametrize(
    ("overrides", "error", "message"),
    [
        (["env/sensors=[]"], UserError, "no sensor"),
        (["env/sensors=[foot_contact]"], UserError, "foot_contact can report nothing"),
        (["+env.sensors.imu.nosie=1"], UserError, "env.sensors.imu.nosie.*'noise'"),
        (["+env.sensors.range_scan.noise=1"], UserError, "env.sensors.range_scan=.*none of the chosen"),
        (["env.sensors.imu.latency=-1"], UserError, "env.sensors.imu.latency=-1"),
        (["env.sensors.imu.history=1000000"], UserError, "env.sensors.imu.history=1000000.*1000"),
        (["env.sensors.imu.channels=[rol]"], UserError, "'roll'"),
        (["env.observation=flat", "env.sensors.imu.dtype=float64"], AmbiguousDtypeError, "float64: imu"),
    ],
)
def test_refusals(overrides, error, message):
    with pytest.raises(error, match=message):
        robot(ARM, *overrides)
