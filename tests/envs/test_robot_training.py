"""The robots through the trainer."""

import json

import pytest
from lab_kit import rl_lab as command
from lab_kit import rows, tiny
from robot_kit import ARM, EXAMPLES, robot

import rl_lab


@pytest.mark.parametrize(
    ("env", "more", "figure"),
    [
        (
            "minitaur",
            ["env/sensors=[motors,imu]", "env/action=torque", "env.action.dtype=float64"],
            "distance",
        ),
        ("a1", ["experiment=a1_velocity", "env.observation=flat"], "reward/yaw_rate"),
        ("urdf", [f"env.urdf='{ARM}'", "env/sensors=[full]", "env/action=velocity"], "goal_distance"),
    ],
)
def test_a_short_run_logs_the_tasks_figures(here, env, more, figure):
    run = rl_lab.train(tiny(*more, "steps=60", env=env))
    last = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
    assert f"eval/{figure}" in last
    assert 0 < last["eval/seconds"] <= 17 * 0.05 + 1e-9


def test_the_gymnasium_env_trains_as_the_batch_does(here):
    short = tiny("env/engine=mujoco", "env.num_envs=2", "steps=64", algorithm="ppo", env="a1")
    batched = rows(rl_lab.train(short))[-1]
    one_by_one = rows(rl_lab.train([*short, "env._target_=rl_lab.envs.robots.RobotEnv"]))[-1]
    for key in ("train/critic_loss", "eval/mean_reward"):
        assert one_by_one[key] == pytest.approx(batched[key])


def test_the_policy_needs_no_privileged_readings(here):
    run = rl_lab.train(tiny("env/sensors@env.privileged=[full]", "steps=60", env="a1"))
    env = robot("a1")
    assert rl_lab.load_policy(run)(env.reset(seed=0)[0]) in env.action_space


def test_the_example_robot_in_a_sweep_over_sensors(tmp_path):
    overrides = tiny("experiment=my_quadruped", "steps=20", "env/sensors=[motors],[motors,imu]", env="urdf")
    command(
        "--config-dir", EXAMPLES, "-m", *overrides, f"hydra.sweep.dir={tmp_path}", cwd=EXAMPLES.parents[1]
    )
    assert sorted("imu:" in file.read_text() for file in tmp_path.glob("*/config.yaml")) == [False, True]
