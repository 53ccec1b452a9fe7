"""`rl-lab eval`, in this process."""

import shutil
import subprocess

import gymnasium
import imageio.v2 as imageio
import numpy as np
import pytest
from gymnasium.envs.classic_control import PendulumEnv
from lab_kit import RL_LAB, result, tiny
from report_kit import read_csv

import rl_lab
from rl_lab.app.cli import run as command
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import draw_seed, stream
from rl_lab.runtime.checkpoints import Checkpoints


def evaluate(run, *arguments):
    assert command(["eval", str(run), *map(str, arguments)]) == 0
    return read_csv(run / "eval/summary.csv")


def means(summary):
    return [float(row["mean_reward"]) for row in summary]


def test_by_default_it_repeats_the_runs_last_evaluation(pendulum, capsys):
    (summary,) = evaluate(pendulum)
    returns = [float(row["return"]) for row in read_csv(pendulum / "eval/episodes.csv")]
    assert len(set(returns)) == 3
    assert float(summary["mean_reward"]) == pytest.approx(result(pendulum)["eval_return"], rel=1e-6)
    assert float(summary["std_reward"]) == pytest.approx(np.std(returns))
    printed = capsys.readouterr().out
    assert all(f"{value:.2f}" in printed for value in (*returns, np.mean(returns), np.std(returns)))


def test_best_takes_the_other_checkpoint(pendulum, tmp_path):
    run = shutil.copytree(pendulum, tmp_path / "run")
    state = Checkpoints(run).load("best")
    Checkpoints(run).save_best(state | {"step": 7, "actor": {k: 0 * v for k, v in state["actor"].items()}})
    (idle,) = evaluate(run, "--checkpoint", "best")
    assert idle["step"] == "7"
    assert means([idle]) == means(evaluate(run, "env.action.bounds=[0,0]")) != means(evaluate(run))


def test_sampling_differs_from_the_mode_and_follows_the_seed(pendulum):
    mode, sampled, again = (means(evaluate(pendulum, *flags)) for flags in ([], ["--sample"], ["--sample"]))
    assert mode != sampled == again


def test_a_list_of_values_gives_the_returns_of_those_envs_and_a_curve(pendulum):
    summary = evaluate(pendulum, "env.kwargs.g=2,20", "eval.episodes=1", "seed=5")
    policy, expected = rl_lab.load_policy(pendulum), []
    for gravity in (2, 20):
        env = gymnasium.make("Pendulum-v1", g=gravity)
        observation, _ = env.reset(seed=draw_seed(stream(5, "evaluation").spawn(1)[0]))
        expected.append(0.0)
        for _ in range(17):
            observation, reward, *_ = env.step(policy(observation))
            expected[-1] += reward
    assert [row["env.kwargs.g"] for row in summary] == ["2", "20"]
    assert means(summary) == pytest.approx(expected, rel=1e-6)
    assert (pendulum / "eval/curve.pdf").exists()
    evaluate(pendulum)
    assert not list(pendulum.glob("eval/curve.*"))


def test_it_keeps_the_users_files_and_refuses_before_any_episode_with_a_way_out(pendulum, here, capsys):
    run = shutil.copytree(pendulum, here / "run", ignore=shutil.ignore_patterns("eval"))
    (run / "eval").mkdir()
    (run / "eval/curve.png").write_text("mine")
    (own,) = evaluate(run)
    capsys.readouterr()
    with pytest.raises(UserError, match=r"holds curve\.png.*--out DIR"):
        evaluate(run, "env.kwargs.g=2,20")
    with pytest.raises(UserError, match=r"Not a directory.*--video"):
        evaluate(run, "--video", run / "config.yaml/clip.gif")
    assert not capsys.readouterr().out
    assert evaluate(run, "env.kwargs.g=2,20", "--out", "elsewhere") == [own]
    assert len(read_csv(here / "elsewhere/summary.csv")) == 2
    assert (run / "eval/curve.png").read_text() == "mine"


def test_latency_and_randomisers_change_the_return_but_privileged_sensors_do_not(robot):
    own = pytest.approx(result(robot)["eval_return"], rel=1e-6)
    prompt, late = means(evaluate(robot, "env.sensors.motor_angle.latency=0,0.2"))
    assert prompt == own != late
    assert means(evaluate(robot, "env/sensors@env.privileged=[imu]")) == [own]
    assert means(evaluate(robot, "env/action=position")) == [own]
    weak = evaluate(robot, "env.randomisers.strength.range=[0.01,0.01]", "env/randomisers=[strength]")
    assert means(weak) != [own]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["env/sensors=[motor_velocity,command,imu]"], r"differs in: imu, motor_angle\."),
        (["env.sensors.motor_angle.history=2,3"], r"history=3: .* differs in: motor_angle\."),
        (["~env.sensors.command"], r"differs in: command\."),
        (["env.sensors.motor_angel.noise=1"], "Did you mean 'motor_angle'"),
        (["env.sensors.motor_angle.nose=1"], "Did you mean 'noise'"),
        (["env.sensors.motor_angle.latency=0,-1"], r"latency=-1"),
        (["env/randomisers=[pushs]"], "Did you mean 'pushes'"),
        (["env/randomizers=[pushes]"], "Did you mean 'env/randomisers'"),
        (["algorithm.gamma=0.5"], "the policy is fixed"),
        (["eval.episodes=0"], r"eval\.episodes=0"),
        (["env.physics.gravity=interval(0,1)"], "list the values"),
        (["--video", "clip.avi"], r"\.mp4 or \.gif"),
        (["--window"], "no display"),
    ],
)
def test_mistakes_are_refused_before_any_episode(robot, capsys, monkeypatch, arguments, message):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(UserError, match=message):
        evaluate(robot, *arguments)
    assert not capsys.readouterr().out


def test_a_flat_observation_still_names_the_sensors_and_a_swap_of_equal_size_is_caught(here):
    settings = ["env.observation=flat", "env/sensors=[motor_angle,imu]", "steps=20", "hydra.run.dir=run"]
    run = rl_lab.train(tiny(*settings, env="a1"))
    with pytest.raises(UserError, match=r"differs in: motor_angle, motor_torque\."):
        evaluate(run, "env/sensors=[motor_torque,imu]")


def test_videos_show_the_episode_at_real_speed_without_a_display(robot, pendulum, here, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    small = ["env.camera.width=66", "env.camera.height=50"]
    evaluate(robot, *(f"+{key}" for key in small), "--video=-arm: 1.mp4")
    with imageio.get_reader(here / "-arm: 1.mp4") as reader:
        frames, fps = [frame for frame in reader], reader.get_meta_data()["fps"]  # noqa: C416  It has no length.
    assert (len(frames), fps, frames[0].shape) == (17, 20, (50, 66, 3))
    assert frames[0].std() > 5
    assert (frames[0] != frames[-1]).any()

    evaluate(pendulum, "env.kwargs.g=5,10", "env.max_episode_steps=4", "--video", "new/swing.gif")
    assert sorted(file.name for file in here.glob("new/[!.]*")) == ["swing-0.gif", "swing-1.gif"]
    assert len(imageio.mimread(here / "new/swing-0.gif")) == 4


def test_an_env_that_cannot_draw_says_so(pendulum, here, monkeypatch):
    evaluate(pendulum, "env.max_episode_steps=2", "--video", "clip.gif")
    earlier = {file: file.read_bytes() for file in here.iterdir()}
    monkeypatch.setattr(PendulumEnv, "metadata", {"render_modes": []})
    with pytest.raises(UserError, match="draws no frames"), pytest.warns(match="render_mode"):
        evaluate(pendulum, "--video", "clip.gif")
    assert {file: file.read_bytes() for file in here.iterdir()} == earlier


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb-run for a display")
def test_a_live_window_plays_the_same_episode(robot):
    subprocess.run(["xvfb-run", "-a", RL_LAB, "eval", robot, "--window"], check=True, timeout=300)
    assert means(read_csv(robot / "eval/summary.csv")) == pytest.approx(
        [result(robot)["eval_return"]], rel=1e-4
    )
