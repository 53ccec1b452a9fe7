"""No winner between groups that were judged on different tasks, and judging them on one."""

import functools
import shlex
import sys

import pytest
from lab_kit import resolved, tiny
from report_kit import drawn, fake_run, fake_seeds, read_csv

import rl_lab
from rl_lab.app import cli
from rl_lab.core.errors import UserError
from rl_lab.core.meaning import compare as differences
from rl_lab.core.settings import flatten
from rl_lab.results.comparison import compare
from rl_lab.results.report import sections
from rl_lab.results.tasks import on_task_of, task_of

WRAPPER = "+env.wrappers.w._target_=gymnasium.wrappers."


@functools.cache
def plain(env):
    return resolved(f"env={env}")


def same_task(one, other, metric="eval/mean_reward"):
    return not differences(task_of(flatten(one), metric), task_of(flatten(other), metric), ["task"])


@pytest.mark.parametrize(
    ("env", "overrides", "same"),
    [
        ("a1", "env.action.repeat=5", False),
        ("a1", "env/randomisers=[mass,friction,pushes]", False),
        ("a1", "env/terrain=rough env/engine=mujoco env.robot.motor.kp=30", False),
        ("a1", "env.task.rewards.speed.weight=1", False),
        ("a1", "env.physics.time_step=0.01 env.max_episode_steps=200", False),
        ("a1", "env.action.repeat=5 env.max_episode_steps=800", True),
        ("a1", "env/sensors=[imu] env/sensors@env.privileged=[base_velocity] env/action=torque", True),
        ("a1", "algorithm=ppo env.num_envs=4 env.workers=2 +env.curriculum.command_rate=3", True),
        ("pendulum", "+env.kwargs.g=1", False),
        ("pendulum", "+env.sensors.depth=1", False),
        ("pendulum", f"{WRAPPER}ClipReward", False),
        ("pendulum", f"{WRAPPER}FlattenObservation env.action.dtype=float16 env.repeat=2 eval.every=7", True),
    ],
)
def test_the_task_is_all_of_the_env_but_the_agents_side_and_can_be_taken_over(env, overrides, same):
    usual, changed = plain(env), resolved(f"env={env}", *overrides.split())
    assert same_task(usual, changed) == same
    for config, reference in ((usual, changed), (changed, usual)):
        moved = on_task_of(config, reference)
        assert same_task(moved, reference)
        assert not same or flatten(moved) == flatten(config)


def test_on_another_task_a_policy_keeps_its_sensors_and_its_rate_or_is_refused():
    own = resolved("env=a1", "env/sensors=[imu]", "env.action.repeat=6")
    reference = resolved("env=a1", "env.physics.time_step=0.01", "env.max_episode_steps=30")
    env = on_task_of(own, reference)["env"]
    # It acts every 0.03 s, for 3 s.
    assert (list(env["sensors"]), env["action"]["repeat"], env["max_episode_steps"]) == (["imu"], 3, 100)
    reference["env"]["max_episode_steps"] = 1
    with pytest.raises(UserError, match=r"3\.33 actions to an episode"):
        on_task_of(own, reference)


def test_rewards_do_not_decide_a_robots_other_metrics():
    usual = plain("a1")
    paid = resolved("env=a1", "env.task.rewards.speed.weight=1", "env.task.endings.low.weight=0")
    assert same_task(usual, paid, "eval/distance")
    assert not same_task(usual, paid, "eval/reward/speed")
    assert not same_task(usual, resolved("env=a1", "env.task.endings.tilted.angle=1"), "eval/distance")


def test_only_groups_of_one_task_are_ranked_in_any_part_of_a_report(tmp_path):
    for env in ("maze", "pond"):
        for algorithm, wind, final in (("sac", 1, 10), ("ppo", 1, 0), ("sac", 2, 900)):
            more = {"env": env, "algorithm": algorithm, "settings": {"env.wind": wind}}
            fake_seeds(tmp_path, f"{env}{wind}{algorithm}", [final, final + 1, final + 2], **more)
    across, maze, *_ = sections(compare([tmp_path]))
    assert across.verdict[0].startswith("No winner")
    grid, side_by_side = across.blocks
    assert [(axes.get_title(), len(axes.lines)) for axes in drawn(grid).axes[:2]] == [
        ("maze, task 1", 2),
        ("maze, task 2", 1),
    ]
    assert side_by_side.rows[:2] == [
        ["maze, task 1", "1.00 ± 2.48†", "11.0 ± 2.5", ""],
        ["maze, task 2", "", "", "901 ± 2"],
    ]
    assert maze.verdict[0].startswith("No winner") and "env.wind is 1 there and 2 here" in maze.verdict[0]
    assert maze.verdict[2].startswith("Within task 1: algorithm=sac, env.wind=1 is best")
    blocks = {block.title: block for block in maze.blocks}
    assert blocks["How the tasks differ"].rows == [["env.wind", "1", "2"]]
    assert len(blocks["Probability of improvement, within task 1"].rows) == 2
    table = rl_lab.summary(tmp_path).query("env == 'maze'")
    assert table[["task", "mean", "behind_best", "behind_at_equal_steps"]].to_numpy().tolist() == [
        [1, 11, False, False],
        [1, 1, True, True],
        [2, 901, False, False],
    ]


CODE = {
    "world/__init__.py": "",
    "world/maze.py": "from . import pay\nraise SystemExit",
    "world/pay.py": "PAY = 1",
    "learner.py": "RATE = 1",
}


@pytest.mark.parametrize(
    ("edit", "seeds", "tasks"),
    [
        ({"world/pay.py": "PAY = 5"}, [1, 1], [1, 2]),
        ({"learner.py": "RATE = 2"}, [1, 1], [1, 1]),
        ({"imported_by_an_earlier_job.py": "X = 1"}, [2], [1]),
    ],
)
def test_edited_code_is_another_group_and_another_task_if_the_env_uses_it(tmp_path, edit, seeds, tasks):
    for seed, code in enumerate((CODE, CODE | edit)):
        fake_run(tmp_path / str(seed), 1, seed=seed, settings={"env._target_": "world.maze.Maze"}, code=code)
    table = rl_lab.summary(tmp_path)
    assert (table["seeds"].tolist(), table["task"].tolist()) == (seeds, tasks)
    assert len(seeds) == 1 or table["label"].str.fullmatch(r"code=#\w{6}").all()


WAGES = """
import gymnasium, numpy as np

class Wages(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, *, pay: float):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, "f"), {}

    def step(self, action):
        return np.zeros(1, "f"), self.pay, False, False, {}
"""


def test_the_command_that_a_report_gives_judges_every_policy_on_one_task(here, capsys, monkeypatch):
    (here / "env").mkdir()
    (here / "env/wages.yaml").write_text("_target_: wages.Wages\npay: 1.0\n")
    (here / "wages.py").write_text(WAGES)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, more in (("a", ["env.pay=2"]), ("b", ["env.pay=3", "env.repeat=2"])):
        words = tiny(*more, "steps=5", "env.max_episode_steps=10", f"hydra.run.dir=runs/{name}", env="wages")
        assert cli.run(["--config-dir", ".", *words]) == 0

    def means(*words):
        assert cli.run(list(words)) == 0
        return {row["env.pay"]: float(row["mean"]) for row in read_csv(here / "runs/report/summary.csv")}

    assert means("report", "runs") == {"2": 20, "3": 60}
    advice = capsys.readouterr().out.partition("such as the former: rl-lab")[2].splitlines()[0]
    assert means(*shlex.split(advice)) == {"2": 20, "3": 20}
    assert "They tie" in capsys.readouterr().out
    words = ["--task-of", "runs/b", "env.pay=7", "--label", "pay=3=Rich"]
    assert means("report", "runs", *words) == {"2": 140, "3": 140}
    assert read_csv(here / "runs/report/summary.csv")[0]["label"] == "Rich"
    assert {row["steps_to_target"] for row in read_csv(here / "runs/report/summary.csv")} == {""}
    for words, said in (
        (["env.pay=1,2"], "one value each"),
        (["algorithm.gamma=0.5"], "the policy is fixed"),
        (["--task-of", "runs"], "name a finished run"),
        (["--task-of", "runs/a", "--task-of", "runs/b"], "Name only one"),
        (["--task-of", "runs/a", "--metric", "train/critic_loss"], "does not measure it"),
    ):
        with pytest.raises(UserError, match=said):
            cli.run(["report", "runs", *words])
