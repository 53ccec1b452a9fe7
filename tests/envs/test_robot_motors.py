"""Actions and motors, against mechanics worked out by hand."""

import numpy as np
import pytest
import scipy.signal
from robot_kit import ENGINES, QUADRUPED, on_each_engine, play, random_actions, robot, slider

from rl_lab.core.errors import NonFiniteError, UserError


@pytest.fixture(scope="module")
def block(tmp_path_factory):
    path = tmp_path_factory.mktemp("slider") / "slider.urdf"
    path.write_text(slider())
    return path


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    return request.param


def hold(env, action, steps=1):
    env.reset(seed=0)
    return [env.step(np.full(env.action_space.shape, action)) for _ in range(steps)][-1][0]


@pytest.mark.parametrize("repeat", [1, 4])
def test_a_torque_meets_no_default_motor_and_lasts_the_whole_step(block, engine, repeat):
    env = robot(block, engine, "env/action=torque", f"env.action.repeat={repeat}", "env.physics.gravity=0")
    seen = hold(env, 0.5)
    assert seen["motor_velocity"][0] == pytest.approx(5 / 2 * 0.005 * repeat, rel=1e-3)  # F / m * t
    assert seen["motor_torque"][0] == 5


def test_scale_and_randomised_mass_and_strength_reach_the_physics(block, engine):
    env = robot(
        block,
        engine,
        *("env/action=torque", "env.action.scale=0.5", "env/randomisers=[mass,strength]"),
        *("env.randomisers.mass.range=[2,2]", "env.randomisers.strength.range=[0.6,0.6]"),
    )
    for _ in range(3):  # Compounding factors would show on a later reset.
        assert hold(env, 7.0)["motor_velocity"][0] == pytest.approx(10 * 0.5 * 0.6 / 4 * 0.05, rel=2e-3)


def test_position_control_is_a_spring_and_damper(block, engine):
    env = robot(
        block,
        engine,
        "env.robot.motor.kp=50",
        "env.robot.motor.kd=4",
        "env.robot.travel=0.1",
        "env.action.low_pass=null",
    )
    position = velocity = 0.0
    for _ in range(60):
        velocity = (velocity + 50 * (0.1 - position) / 2 * 0.005) / (1 + 4 / 2 * 0.005)  # Damped implicitly.
        position += velocity * 0.005
    assert hold(env, 1.0, steps=6)["motor_angle"][0] == pytest.approx(position, rel=0.005)


def test_a_saturated_servo_reports_its_limit_whatever_it_did_before(block, engine):
    env = robot(block, engine, "env.robot.motor.kp=500", "env.action.low_pass=null")
    hold(env, 0.005, steps=2)
    assert hold(env, -1.0)["motor_torque"][0] == -10


def test_velocity_control_settles_on_its_target(block, engine):
    env = robot(block, engine, "env/action=velocity", "env.robot.motor.kd=100")
    assert hold(env, -0.25, steps=10)["motor_velocity"][0] == pytest.approx(-0.5, rel=0.01)


def test_gains_that_would_chatter_under_explicit_integration_hold_still(engine):
    seen = hold(robot("a1", engine, "env.robot.motor.kd=10"), 0.0, steps=40)
    assert np.abs(seen["motor_velocity"]).max() < 0.1
    assert np.abs(seen["motor_torque"]).max() < 10


@pytest.mark.parametrize("friction", [0, 1])
def test_light_legs_feed_no_energy_into_a_robot_at_rest(engine, friction):
    seen = hold(
        robot(QUADRUPED, engine, f"env.physics.friction={friction}", "env/sensors=[full]"), 0.0, steps=60
    )
    assert np.abs(seen["motor_velocity"]).max() < 0.05
    assert np.abs(seen["base_velocity"]).max() < 0.005


def test_swinging_legs_move_as_with_a_time_step_twenty_times_finer(engine):
    aloft = (engine, "env.physics.gravity=0", "+env.robot.height=2", "env/sensors=[motor_velocity]")
    coarse, fine = (
        robot("a1", *aloft),
        robot("a1", *aloft, "env.physics.time_step=0.00025", "env.action.repeat=200"),
    )
    actions = random_actions(coarse, 10)
    truth = play(fine, actions, seed=0)[:, :-1]
    assert (play(coarse, actions, seed=0)[:, :-1] - truth).std() < 0.2 * truth.std()


def test_a_spring_too_stiff_for_the_time_step_is_refused(block):
    robot(block, "env.robot.motor.kp=150000", "env.robot.motor.kd=0")  # kp * dt**2 / m = 1.9
    with pytest.raises(UserError, match=r"kp=640000.*'slide'.*Divide kp by 4.4.*time_step=0.0023"):
        robot(block, "env.robot.motor.kp=640000", "env.robot.motor.kd=0")


def test_the_filter_is_scipys_butterworth_and_deployment_reproduces_the_targets(monkeypatch):
    env = robot("a1", "env.action.low_pass=4", "env.action.scale=3")
    targets, drive = [], env.simulation.driver.drive
    monkeypatch.setattr(
        env.simulation.driver, "drive", lambda to, steps: targets.extend(to) or drive(to, steps)
    )
    actions = random_actions(env, 20)
    play(env, actions, seed=1)
    targets.clear()
    play(env, actions, seed=0)

    b, a = scipy.signal.butter(2, 4, fs=20)
    smooth = scipy.signal.lfilter(b, a, actions, axis=0)
    told = env.deployment["action"]
    expected = np.clip([0, 0.9, -1.8] * 4 + smooth * ([0.6, 1.2, 1.2] * 4), told["low"], told["high"])
    np.testing.assert_allclose(targets, expected, atol=1e-9)
    np.testing.assert_allclose([told["filter"]["b"], told["filter"]["a"]], [b, a])
    np.testing.assert_allclose(np.diag(told["matrix"]), [0.6, 1.2, 1.2] * 4)
    assert (told["low"][2], told["high"][2]) == pytest.approx((-2.697, -0.916), abs=1e-3)


def test_a_filter_beyond_nyquist_and_bad_actions_are_refused(block):
    with pytest.raises(UserError, match=r"env.action.low_pass=10.0.*10 Hz"):
        robot(block, "env.action.low_pass=10")
    with pytest.raises(NonFiniteError):
        hold(robot(block), np.nan)


@pytest.fixture(scope="module")
def minitaur(engine):
    return robot("minitaur", engine, "env/randomisers=[]", "env/sensors=[full]")


def test_the_minitaurs_leg_space(minitaur):
    action = random_actions(minitaur, 1)[0]
    expected = [
        np.pi - np.pi / 4 * (action[4 + i // 2] + 1.5) + sign * np.pi / 4 * action[i // 2]
        for i, sign in enumerate([1, -1, 1, -1, -1, 1, -1, 1])
    ]
    told = minitaur.deployment["action"]
    np.testing.assert_allclose(told["offset"] + np.array(told["matrix"]) @ action, expected)


def test_the_minitaur_stands_at_its_known_height(minitaur):
    minitaur.reset(seed=0)
    seen = [minitaur.step([0] * 4 + [0.5] * 4) for _ in range(50)][-1][0]  # Every motor at a right angle.
    assert seen["base_pose"][0] == pytest.approx(0.157, abs=0.004)
    assert seen["foot_contact"].all()
    np.testing.assert_allclose(seen["foot_position"][2::3], -0.157, atol=0.01)


def test_the_minitaurs_legs_stay_closed(minitaur):
    minitaur.reset(seed=0)
    for action in random_actions(minitaur, 30):
        minitaur.step(action)
        for pair in minitaur.robot.feet.values():
            [origins], [rotations] = minitaur.engine.links(pair)[:2]
            right, left = origins + np.einsum("lij,lj->li", rotations, [(0, 0.005, 0.2), (0, 0.01, 0.2)])
            assert np.linalg.norm(right - left) < 0.01


@pytest.mark.parametrize(
    ("error", "velocity", "delivered", "reported"),
    [
        (0.1, 0.0, 0.8602, 0.8206),  # 1.6 V drives 8.6 A.
        (0.5, 10.0, 1.9 + 0.055 * 0.6774, 2.4619),  # 4.8 V less 0.954 V of back EMF drives 20.68 A.
        (-3.0, 0.0, -3.5, -5.7),
        (0.0, 5.0, -1 - 0.09 * 1.1667, -0.8206),
    ],
)
def test_the_dc_motor(minitaur, error, velocity, delivered, reported):
    minitaur.reset(seed=0)
    driver, gains = minitaur.simulation.driver, (minitaur.robot.motor.kp, minitaur.robot.motor.kd)
    torques = driver.advance(np.full((1, 8), error), np.zeros((1, 8)), np.full((1, 8), velocity), *gains)
    np.testing.assert_allclose(torques, delivered, atol=1e-3)
    np.testing.assert_allclose(driver.torques(minitaur.engine.joints(), slice(None))[1], reported, atol=1e-3)


def test_a_stalled_dc_motor_shuts_off_after_a_second_until_the_reset():
    env, still = robot("minitaur", "env/action=torque"), np.zeros((1, 8))
    for _ in range(2):
        env.reset(seed=0)
        targets = np.array([[3.0] + [2.0] * 7])
        torques = [env.simulation.driver.advance(targets, still, still, kp=0, kd=0) for _ in range(502)]
        np.testing.assert_allclose(np.squeeze(torques)[499:, :2], [[3, 2], [0, 2], [0, 2]], atol=1e-9)


@on_each_engine
def test_armature_slows_a_saturated_joint_and_stiffens_the_guessed_servo(engine, tmp_path):
    (tmp_path / "slider.urdf").write_text(slider())
    settings = engine, "env.action.low_pass=null", "env/sensors=[motor_velocity]"
    bare, geared = (robot(tmp_path / "slider.urdf", *settings, f"+env.robot.armature={kg}") for kg in (0, 6))
    for env, mass in ((bare, 2.0), (geared, 8.0)):
        env.reset(seed=0)
        assert env.step([1.0])[0]["motor_velocity"] == pytest.approx(10 / mass * 0.05, rel=1e-3)
        motor = env.robot.motor
        assert np.sqrt(motor.kp / mass) == pytest.approx(20)
        assert motor.kd / (2 * np.sqrt(motor.kp * mass)) == pytest.approx(0.7, abs=0.02)


def test_a_legs_guessed_gains_damp_its_armature():
    motor = robot(QUADRUPED, "+env.robot.armature=0.2").robot.motor
    assert np.sqrt(motor.kp / 0.2) == pytest.approx(20)
    assert motor.kd / (2 * np.sqrt(motor.kp * 0.2)) == pytest.approx(0.7, abs=0.02)
