"""Objects move as mechanics says, `push` and `reach` score them, and hindsight can read their steps."""

import numpy as np
import pytest
from lab_kit import rows, tiny
from robot_kit import ARM, link, on_each_engine, robots, slider, urdf

import rl_lab
from rl_lab.app.gym import _factory
from rl_lab.core.errors import UserError
from rl_lab.envs.build import EnvSettings, build_env
from rl_lab.envs.goals import goals_of

MUJOCO, FIRST = "env/engine=mujoco", np.zeros(1, int)
POSE = "env.sensors.object_pose"


@pytest.fixture
def pusher(tmp_path):
    """A 10 cm block that slides along x, 5 mm above the ground, from 1 m behind the origin to 1 m ahead."""
    file = tmp_path / "pusher.urdf"
    file.write_text(slider().replace(link("rail"), '<link name="rail"/>'))
    settings = "env.robot.fixed_base=true", "env.robot.height=-0.445", "env.action.low_pass=null"
    return file, *settings, "env/action=torque", "env/sensors=[motors,goal,object_pose]"


def flat_env(name, *overrides):
    factory = _factory("urdf", (f"env.urdf={name}", *overrides))
    env = build_env(factory, EnvSettings(num_envs=2, max_episode_steps=9))
    env.start(np.random.default_rng(0))
    return env


@on_each_engine
def test_objects_fall_rest_and_stack_and_a_fixed_one_stays(engine, tmp_path):
    (brick := tmp_path / "brick.urdf").write_text(
        urdf(link("brick").replace('<origin rpy="0 0 0"/>', '<origin xyz="0.01 0 0.02" rpy="0.3 0 1"/>'))
    )
    objects = [
        "ball:{ball:0.03,position:[2,0,2]}",
        f"brick:{{urdf:'{brick}',position:[1,1],yaw:[0.4,0.4]}}",
        "cube:{urdf:cube_small.urdf,position:[1,-1,0.6]}",
        "shelf:{box:[0.4,0.4,0.1],position:[1,-1,0.5],fixed:true}",
    ]
    sensor = "env/sensors=[object_pose]", f"{POSE}.channels=[x,y,z,yaw,z_rate]"
    env = robots(1, ARM, engine, f"+env.objects={{{','.join(objects)}}}", *sensor, "env.robot.height=0")
    env.reset(FIRST, [0])
    for _ in range(10):
        seen = env.step(np.zeros((1, *env.action_space.shape)))[0]["object_pose"].reshape(4, 5)
    assert seen[0] == pytest.approx([2, 0, 2 - 9.81 / 8, 0, -9.81 / 2], abs=0.015)
    assert seen[1:] == pytest.approx(
        np.array([[1, 1, 0.05, 0.4, 0], [1, -1, 0.575, 0, 0], [1, -1, 0.5, 0, 0]]), abs=0.003
    )
    assert [channel.name for channel in env.observation_channels["object_pose"][4:6]] == [
        "ball.z_rate",
        "brick.x",
    ]


@on_each_engine
def test_a_pushed_cube_gains_the_speed_that_its_mass_and_friction_allow(engine, pusher):
    """10 N on 2 kg + 1 kg, less 0.4 of the cube's weight. Touching it is no contact with the ground."""
    cube = "env.objects.cube={box:[0.1,0.1,0.06],mass:1,friction:0.4,position:[0.1,0],spread:[0,0]}"
    channels = f"{POSE}.channels=[x,x_rate]", f"{POSE}.link=block"
    env = robots(1, *pusher, engine, "env/task=push", cube, *channels)
    goal = env.reset(FIRST, [0])["desired_goal"][0]
    for _ in range(8):
        seen, reward, _, _ = env.step(np.ones((1, 1)))
    acceleration = (10 - 0.4 * 9.81) / 3
    assert seen["object_pose"][0] == pytest.approx([0.1, acceleration * 0.4], rel=0.12)  # On MuJoCo it hops.
    assert seen["achieved_goal"][0] == pytest.approx([0.1 + acceleration * 0.08, 0, 0.475], abs=0.006)
    assert not env.engine.contacts().force.any()
    assert 0.1 <= np.linalg.norm(goal - (0.1, 0, 0.475)) <= 0.2
    left = np.linalg.norm(goal - seen["achieved_goal"][0])
    assert reward[0] == pytest.approx(0.05 * (-40 * left - 10 * np.hypot(0.1, 0.025)), abs=0.002)


@pytest.mark.parametrize(("radius", "reward"), [(0.09, -1), (0.21, 0)])
def test_a_sparse_reward_and_success_follow_the_tasks_radius(pusher, radius, reward):
    env = robots(
        1,
        *pusher,
        MUJOCO,
        "env/task=sparse_push",
        f"env.task.radius={radius}",
        "env.objects.cube.position=[0,1]",
    )
    env.reset(FIRST, [0])
    assert env.step(np.zeros((1, 1)))[1] == pytest.approx(reward)
    assert env.info(0)["is_success"] == (reward == 0)


@on_each_engine
def test_an_episode_with_objects_resumes_exactly(engine, pusher):
    scene = (
        "env.objects.cube.position=[0.13,0]",
        "env.objects.cube.spread=[0.02,0.04]",
        "env.objects.cube.yaw=[-1,1]",
    )
    more = "+env.objects.ball={ball:0.03,position:[0.24,0]}"
    first, second = (flat_env(*pusher, engine, "env/task=push", *scene, more) for _ in range(2))
    for _ in range(24):
        first.step(np.ones((2, 1)))
    second.load_state_dict(first.state_dict())
    assert not second.restarted
    assert np.abs(first.vector.engine.objects().velocity).max() > 0.3
    for _ in range(12):
        assert (
            first.step(np.ones((2, 1))).next_observation == second.step(np.ones((2, 1))).next_observation
        ).all()


def test_hindsight_gets_the_rewards_and_terminations_of_the_task():
    reached = "+env.task.endings.done={_target_:rl_lab.robots.terms.Reached,weight:7,radius:0.01}"
    goals = goals_of(flat_env(ARM, MUJOCO, "env/task=sparse_reach", "env/sensors=[motors,goal]", reached))
    aimed = np.array([[0.06, 0, 0], [0, 0.04, 0], [0, 0, 0.005]], np.float32)
    assert goals.reward(0 * aimed, aimed) == pytest.approx([-1, 0, 7])
    assert goals.terminated(0 * aimed, aimed).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env/sensors=[proprio]"], "needs the `goal` sensor"),
        (["env/sensors=[proprio,goal]"], "Set env.sensors.command=null"),
        (["env/sensors=[camera,goal]"], "Set env.sensors.camera.show_goal=false"),
        (["env/sensors=[goal]", "env.sensors.goal.noise=0.1"], "no noise"),
        (["env/sensors=[goal]", "+env.curriculum.rewards.distance=0.5"], "ramp on 'distance'"),
    ],
)
def test_hindsight_is_refused_where_it_would_be_wrong(overrides, message):
    with pytest.raises(UserError, match=message):
        goals_of(flat_env(ARM, MUJOCO, "env/task=reach", *overrides))


def test_a_run_pushes_with_hindsight_and_logs_its_success(here):
    keys = f"env.urdf={ARM}", MUJOCO, "env/task=sparse_push", "env/sensors=[motors,goal,object_pose]"
    rl_lab.train([*tiny(*keys, "algorithm.hindsight.enabled=true", env="urdf"), "hydra.run.dir=run"])
    assert rows("run")[-1]["eval/success_rate"] == 0


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["+env.objects.it={ball:0.1,box:[1,1,1]}"], "env.objects.it: give just one of"),
        (["+env.objects.it.urdf=cartpole.urdf"], "env.objects.it.urdf=.*'slider_to_cart' moves"),
        (["+env.objects.it.urdf=absent.urdf"], "env.objects.it.urdf.*absent.urdf"),
        (["env/task=push", "+env.objects.cube.fixed=true"], "nothing to push"),
        (["env/task=push", "env/terrain=rough"], "objects need level ground"),
        (["env/sensors=[goal]"], "this task has no goal"),
    ],
)
def test_a_scene_that_cannot_be_is_refused(overrides, message):
    with pytest.raises(UserError, match=message):
        robots(1, "a1", MUJOCO, *overrides)


def orange(picture):
    return (picture[..., 0] > 100) & (picture[..., 2] < 50) & (picture[..., 1] > 0.4 * picture[..., 0])


@on_each_engine
def test_a_camera_rides_on_its_link_and_stacks_its_history_oldest_first(engine, pusher):
    """It looks left from the block, at a ball 1 m away and 0.1 m higher, which drifts left as it goes."""
    lens = "link:block,position:[0,0.1,0],rpy:[0,0,1.5708],width:48,height:32,field_of_view:0.6,history:3"
    ball = "+env.objects.ball={ball:0.04,position:[0,1.1,0.155],fixed:true}"
    env = robots(
        2,
        *pusher,
        engine,
        "env/sensors=[camera,motor_angle]",
        f"env.sensors.camera={{{lens}}}",
        ball,
        "env.sensors.camera.show_goal=false",
    )
    seen = [env.reset(np.arange(2), [0, 1])] + [env.step(np.array([[0.0], [1.0]]))[0] for _ in range(6)]
    pictures, focal_length = seen[-1]["camera"], 16 / np.tan(0.3)
    assert (pictures.shape, pictures.dtype) == ((2, 32, 48, 9), np.uint8)
    for place, then in enumerate(seen[-3:]):
        for copy, moved in enumerate(then["motor_angle"][:, 0]):
            centre = np.argwhere(orange(pictures[copy, ..., 3 * place : 3 * place + 3])).mean(axis=0)
            assert centre == pytest.approx((15.5 - 0.1 * focal_length, 23.5 - moved * focal_length), abs=1)
    assert [c.name for c in env.observation_channels["camera"][2:10:3]] == [
        "0_0_b[t-2]",
        "0_0_b[t-1]",
        "0_0_b",
    ]


def test_a_camera_has_the_usual_flaws_and_shows_the_goal():
    view = (
        "env/sensors=[camera]",
        "env.sensors.camera={position:[0,0,4],rpy:[0,1.5708,0],width:96,height:96,field_of_view:0.6}",
    )
    envs = [
        robots(1, ARM, MUJOCO, *view, f"env.sensors.camera.{key}")
        for key in ("noise=0", "noise=3", "show_goal=false")
    ]
    plain, noisy, hidden = (env.reset(FIRST, [1])["camera"][0].astype(int) for env in envs)
    assert (noisy - plain)[(plain > 20) & (plain < 235)].std() == pytest.approx(3, abs=0.2)
    (x, y, z), changed = envs[0].task.goal.goals[0], np.argwhere((plain != hidden).any(axis=2))
    scale = 48 / np.tan(0.3) / (4 + envs[0].robot.start[2] - z)
    assert changed.mean(axis=0) == pytest.approx((47.5 - x * scale, 47.5 - y * scale), abs=1.5)
