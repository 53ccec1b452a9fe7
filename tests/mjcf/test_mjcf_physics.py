"""An MJCF moves as in bare MuJoCo, and keys change only what they name."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
from mjcf_kit import DOG, SCENE, arm, rested, started, written

from rl_lab.core.errors import UserError
from rl_lab.physics.description import Frame, Shape
from rl_lab.physics.mujoco import MujocoEngine


def follow(env, file, controls, steps=12):
    """Step the env and bare MuJoCo alike. `controls` gives the file's `ctrl` for an action."""
    model = mujoco.MjModel.from_xml_path(str(file))
    data = mujoco.MjData(model)
    if model.nkey:
        mujoco.mj_resetDataKeyframe(model, data, 0)
    for action in np.random.default_rng(0).uniform(-1, 1, (steps, len(env.action_channels))):
        env.step(action[None])
        data.ctrl = controls(action)
        mujoco.mj_step(model, data, round(env.dt / model.opt.timestep))
    mujoco.mj_forward(model, data)
    for joint, position in zip(env.robot.description.movable, env.engine.joints().position[0], strict=True):
        if any(joint.axis):
            assert position == pytest.approx(data.joint(joint.name).qpos[0], abs=1e-8), joint.name
    return data


def test_a_quadruped_follows_bare_mujoco_from_its_keyframe():
    env = started(SCENE, "env.robot.travel=0.3")
    data = follow(env, SCENE, lambda action: np.tile([0, 0.8, -1.5], 4) + 0.3 * action)
    assert env.robot_state().position[0] == pytest.approx(data.body("trunk").xpos, abs=1e-8)
    assert (env.robot.physics.time_step, env.dt) == (0.004, pytest.approx(0.048))


def test_servos_of_each_kind_follow_bare_mujoco(tmp_path):
    file, ten = arm(tmp_path), np.radians(10)
    env = started(file, "env.robot.travel=[0.3,0.3,0.3,0.03]")
    assert env.robot.joint_names == ["elbow", "pan", "lift", "left"]
    assert env.robot.motor.kp == pytest.approx([40, 40, 80, 100])

    def controls(action):
        elbow, pan, lift, finger = action * (0.3, 0.3, 0.3, 0.03)
        return elbow, 2 * (ten + pan), lift + 0.5 / 80, max(finger, 0) * 2500

    data = follow(env, file, controls)
    state, on_table = env.robot_state(), (0, 0, 0.5)
    tool = env.engine.links([env.robot.links["tool"]])
    assert tool.position[0, 0] + on_table == pytest.approx(data.site("tool").xpos, abs=1e-8)
    by_kinematics = state.position + state.link_position("right") @ state.rotation[0].T
    assert by_kinematics[0] + on_table == pytest.approx(data.body("right").xpos, abs=1e-8)
    assert state.objects.position[0, 0] + on_table == pytest.approx(data.body("stick").xpos, abs=1e-8)
    speed = np.zeros(6)
    mujoco.mj_objectVelocity(data.model, data, mujoco.mjtObj.mjOBJ_SITE, data.site("tool").id, speed, 0)
    assert tool.velocity[0, 0] == pytest.approx(speed[3:], abs=1e-7)


def test_a_keyframe_is_the_start_even_where_it_strains_an_equality(tmp_path):
    file = arm(tmp_path, more='<keyframe><key qpos="0 0 0 0.01 0.03" ctrl="0.1 0 0 50"/></keyframe>')
    follow(started(file, "env.action.scale=1e-12"), file, lambda _: (0.1, 0, 0, 50), steps=2)


def test_torque_motors_take_torques_as_they_are_and_positions_through_a_servo(tmp_path):
    motors = "".join(
        f'<motor joint="{name}" gear="4" ctrlrange="-2 2"/>' for name in ("pan", "lift", "elbow")
    )
    file = arm(tmp_path, motors)
    follow(started(file, "env/action=torque"), file, lambda action: 2 * action)
    env = started(file)
    assert rested(env).motor_angles[0] == pytest.approx(env.robot.rest, abs=0.03)


def test_other_actuators_get_their_controls_as_they_are(tmp_path):
    actuators = """
      <intvelocity joint="pan" kp="20" ctrlrange="-2 2" actrange="-1 1"/>
      <motor tendon="cable" ctrlrange="-9 3"/>
      <position tendon="cable" kp="50" ctrlrange="-0.1 0.1"/>
      <motor site="tool" gear="0 0 1 0 0 0" ctrlrange="0 4"/>"""
    file = arm(tmp_path, actuators)
    env = started(file, "env.robot.travel=0.1")
    data = follow(env, file, lambda action: action * (2, 9, 0.1, 4))  # MuJoCo clips each to its range.
    assert env.robot_state().motor_angles[0, 2] == pytest.approx(data.tendon("cable").length[0], abs=1e-8)


def test_a_velocity_actuator_is_a_wheel(tmp_path):
    file = written(
        tmp_path,
        """<mujoco><worldbody>
        <body pos="0 0 1"><joint name="axle" armature="0.1"/><geom size="0.1" pos="0.2 0 0"/></body>
        </worldbody><actuator><velocity joint="axle" kv="3" ctrlrange="-20 20"/></actuator></mujoco>""",
    )
    follow(started(file), file, lambda action: 20 * action)


@pytest.mark.parametrize(
    ("keys", "old", "new"),
    [
        ("env.robot.armature=0.05", 'armature="0.01"', 'armature="0.05"'),
        ("env.robot.motor.kp=70 env.robot.motor.kd=2", 'kp="50" kv="1"', 'kp="70" kv="2"'),
        ("env.robot.motor.max_torque=4", "-25 25", "-4 4"),
        ("env.physics.friction=0.5", 'friction="0.8"', 'friction="0.4 0.0025 0.00005"'),
        ("env.physics.time_step=0.005", "0.004", "0.005"),
    ],
)
def test_a_key_does_what_editing_the_file_would(tmp_path, keys, old, new):
    written(tmp_path, DOG.read_text().replace(old, new), "dog.xml")
    edited = written(tmp_path, SCENE.read_text())
    env = started(SCENE, "env.robot.travel=0.3", *keys.split())
    follow(env, edited, lambda action: np.tile([0, 0.8, -1.5], 4) + 0.3 * action, steps=6)


def test_a_locked_joint_stays_where_it_was_locked(tmp_path):
    keys = "env.robot.limits={pan:[0.4,0.4],elbow:[-0.5,-0.5],left:[0.02,0.02]}"
    with pytest.raises(UserError, match="the tendon 'cable' ties elbow, lift"):
        started(arm(tmp_path), keys)
    file = written(tmp_path, arm(tmp_path).read_text().replace('<joint joint="elbow" coef="0.1"/>', ""))
    free = started(file, "env.robot.pose={pan:0.4,elbow:-0.5,left:0.02}")
    locked = started(file, keys)
    assert locked.robot.joint_names == ["lift"]
    places = [env.engine.links([env.robot.links["right"]]).position for env in (free, locked)]
    assert places[1] == pytest.approx(places[0], abs=1e-9)


def test_a_base_can_be_bolted_down_elsewhere():
    env = started(SCENE, "env.robot.fixed_base=true", "env.robot.height=2", "env.robot.rpy=[0,0,1.5707963]")
    rested(env, 2)
    assert env.engine.links([env.robot.links["nose"]]).position[0, 0] == pytest.approx((0, 0.2, 2), abs=1e-6)


PAIRS = "".join(
    f'<pair geom1="{end}_{side}_foot" geom2="floor"/>'
    for end in ("front", "rear")
    for side in ("left", "right")
)


@pytest.mark.parametrize("ground", ["missing", "pairs", "pairs on terrain", "sunken"])
def test_the_feet_bear_the_weight_on_any_ground(tmp_path, ground):
    dog, scene = DOG.read_text(), SCENE.read_text()
    if "pairs" in ground:
        dog = dog.replace('friction="0.8"', 'contype="0" conaffinity="0"').replace(
            "<contact>", "<contact>" + PAIRS
        )
    if ground == "sunken":
        dog, scene = dog.replace("0 0 0.313", "0 0 -0.687"), scene.replace("type=", 'pos="0 0 -1" type=')
    files = written(tmp_path, dog, "dog.xml"), written(tmp_path, scene)
    ball = "+env.objects.ball={ball:0.1,position:[1,0]}"
    state = rested(
        started(files[ground != "missing"], "env/terrain=rough" if "terrain" in ground else ball), 40
    )
    if state.objects:
        assert state.objects.position[0, 0] == pytest.approx((1, 0, 0.1), abs=1e-3)
    assert state.foot_contacts.all()
    assert not state.body_contacts.any()
    assert state.contacts.force[0, :, 2].sum() == pytest.approx(10.6 * 9.81, rel=0.02)
    assert state.foot_heights == pytest.approx(0, abs=0.01)
    assert 0.25 < state.height[0] < 0.32


def test_randomisers_act_on_each_env_and_a_snapshot_goes_on_exactly():
    every = "env/randomisers=[mass,payload,centre_of_mass,friction,strength,gains,joint_friction,start]"
    env, other = started(SCENE, every, count=2), started(SCENE, every, count=2)
    weights = rested(env, 60).contacts.force[..., 2].sum(axis=1)
    masses = [link.inertial.mass for link in env.robot.description.links]
    parameters = env.engine.parameters
    assert weights == pytest.approx(9.81 * (parameters.mass_factors @ masses + parameters.payload), rel=0.02)
    other.load_state_dict(env.state_dict())
    assert np.array_equal(rested(other, 3).position, rested(env, 3).position)


def test_a_simulation_that_blows_up_ends_its_episode(tmp_path):
    env = started(arm(tmp_path, '<position joint="elbow" kp="1e12"/>'))
    observations, _, _, truncated = env.step(np.ones((1, 1)))
    assert truncated[0]
    assert all(np.isfinite(reading).all() for reading in observations.values())


def test_an_added_object_joins_the_files_own_and_is_felt(tmp_path):
    cube = "+env.objects.cube={box:[0.05,0.05,0.05],mass:0.1,position:[0.19,0.25,0.48]}"
    env = started(arm(tmp_path), cube)
    assert list(env.robot.scene.objects) == ["cube", "stick"]
    felt = max(rested(env, 1).contacts.peak[0, env.robot.links["upper"], 1] for _ in range(6))
    assert felt > 0.1 * 5
    assert rested(env, 40).objects.position[0, 1] == pytest.approx((-0.4, 0, 0.02), abs=1e-3)


def test_a_description_may_change_the_shapes_and_keeps_the_masses():
    robot = started(SCENE).robot
    belly = Shape("box", (0.4, 0.2, 0.2), Frame((0, 0, -0.1)))
    links = [
        replace(link, collisions=() if index else (belly,))
        for index, link in enumerate(robot.description.links)
    ]
    body = replace(robot.body, description=replace(robot.description, links=tuple(links)))
    engine = MujocoEngine(body, robot.physics, 1)
    engine.set_state(robot.rest_state(1))
    engine.step(1000)
    engine.clear_contacts()
    engine.step(100)
    assert engine.links([0]).position[0, 0, 2] == pytest.approx(0.2, abs=0.003)
    assert engine.contacts().force[0, 0, 2] == pytest.approx(10.6 * 9.81, rel=0.02)


def test_self_collision_is_the_files_unless_it_is_switched_off(tmp_path):
    file = written(
        tmp_path,
        """<mujoco><worldbody><body name="post" pos="0 0 1"><geom size="0.05" pos="0 0.3 0"/>
        <body><joint name="swing" damping="1"/><geom size="0.05" pos="0.3 0 0"/></body></body></worldbody>
        <actuator><position joint="swing" kp="5"/></actuator></mujoco>""",
    )
    angles = []
    for key in ("true", "false"):
        env = started(file, f"env.robot.self_collision={key}", "env.robot.travel=2")
        for _ in range(50):
            env.step(np.ones((1, 1)))
        angles.append(env.robot_state().motor_angles[0, 0])
    assert angles == pytest.approx([np.pi / 2 - 2 * np.arcsin(0.05 / 0.3), 2], abs=0.02)


@pytest.mark.parametrize(
    ("key", "way_out"),
    [
        ("env/engine=bullet", "env/engine=mujoco"),
        ("+env.robot.speed_limit=3", "Remove the key"),
        ("env.robot.keyframe=hme", "Did you mean 'home'"),
    ],
)
def test_what_cannot_apply_is_refused(key, way_out):
    with pytest.raises(UserError, match=way_out):
        started(SCENE, key)
