"""Training follows a curriculum, evaluation does not, and a saved run goes on exactly."""

from functools import partial

import numpy as np
import pytest
from lab_kit import rows, tiny
from robot_kit import robots

import rl_lab
from rl_lab.app.gym import _factory
from rl_lab.core.errors import UserError
from rl_lab.envs.build import EnvSettings, build_env
from rl_lab.envs.vector import LEVELS
from rl_lab.envs.wrappers import Select

MUJOCO, BULLET = "env/engine=mujoco", "env/engine=bullet"
RAMP = "{start:0,end:1,steps:100}"
EVERY_RAMP = (
    *("env/task=velocity", "env.task.every=0.1", "env/randomisers=[mass,pushes]"),
    *("env.randomisers.pushes.every=0.1", f"+env.curriculum.commands={RAMP}"),
    *(f"+env.curriculum.rewards.tilt={RAMP}", f"+env.curriculum.randomisers={{mass:{RAMP},pushes:{RAMP}}}"),
    *("env/terrain=mixed", "+env.curriculum.terrain={levels:3,promote:9,demote:9}"),
)


def test_ramps_scale_weights_commands_and_how_far_randomisers_stray():
    env, copies = robots(3, "a1", MUJOCO, *EVERY_RAMP, "env.randomisers.pushes.speed=0"), np.arange(3)
    env.set_stages(copies, [[0], [25], [500]])
    commands = env.reset(copies, [7, 7, 7])["command"]
    masses = env.engine.state_dict()["mass_factors"]
    plain = robots(1, "a1", MUJOCO, *EVERY_RAMP[:4])
    assert commands == pytest.approx(plain.reset(copies[:1], [7])["command"] * [[0], [0.25], [1]])
    drawn = plain.engine.state_dict()["mass_factors"]
    assert masses == pytest.approx(1 + (drawn - 1) * [[0], [0.25], [1]])

    env = robots(2, "a1", MUJOCO, f"+env.curriculum.rewards.alive={RAMP}")
    env.set_stages(copies[:2], [[0], [40]])
    env.reset(copies[:2], [0, 0])
    rewards = env.step(np.zeros((2, 12)))[1]
    assert rewards[1] - rewards[0] == pytest.approx(0.4 * 5.0 * 0.05)


def test_commands_change_more_often_in_training_only():
    def changes(stages):
        env = robots(
            1, "a1", MUJOCO, "env/task=velocity", "env.task.every=0.3", "+env.curriculum.command_rate=3"
        )
        if stages:
            env.set_stages(np.arange(1), stages)
        env.reset(np.arange(1), [0])
        told = [env.step(np.zeros((1, 12)))[0]["command"][0, 0] for _ in range(7)]
        return (np.flatnonzero(np.diff(told)) + 2).tolist()

    assert (changes([[0]]), changes(None)) == ([2, 4, 6], [6])


def test_a_run_logs_its_ramps_and_evaluates_without_them(here):
    ramp = "+env.curriculum.rewards.alive={start:0,end:1,steps:340}"
    masses = "+env.curriculum.randomisers.mass=0.5"
    rl_lab.train([*tiny(MUJOCO, ramp, masses, env="a1", algorithm="ppo"), "hydra.run.dir=run"])
    last = rows("run")[-1]
    assert rows("run")[1]["rollout/curriculum/rewards/alive"] == pytest.approx(17 / 340)
    assert last["eval/reward/alive"] == pytest.approx(5.0 * last["eval/seconds"])
    assert "eval/curriculum/rewards/alive" not in last
    rl_lab.load_env("run", ["env.randomisers.mass=null"]).close()


def training_env(*overrides, **settings):
    factory = _factory("a1", overrides)
    env = build_env(factory, EnvSettings(num_envs=2, max_episode_steps=7, **settings))
    env.follow_curriculum()
    env.start(np.random.default_rng(0))
    return env


def rewards(env, steps):
    return [env.step(np.full((2, 12), np.sin(step))).reward.tolist() for step in steps]


@pytest.mark.parametrize(
    ("engine", "settings"),
    [(MUJOCO, {}), (BULLET, {}), (MUJOCO, {"wrappers": [partial(Select, drop=["imu"])]})],
    ids=["saved", "replayed", "wrapped"],
)
def test_a_curriculum_resumes_exactly(engine, settings):
    first, second = (training_env(engine, *EVERY_RAMP, **settings) for _ in range(2))
    rewards(first, range(17))
    second.load_state_dict(first.state_dict())
    assert not second.restarted
    assert rewards(second, range(11)) == rewards(first, range(11))
    assert second.finished == first.finished
    assert second.finished[0].totals["curriculum/commands"] == pytest.approx(0.42)
    assert max(value for name, value in second.finished[0].totals.items() if "terrain" in name) > 0.5


def test_workers_follow_the_runs_step_and_not_their_own():
    alone, shared = (training_env(MUJOCO, *EVERY_RAMP, workers=workers) for workers in (0, 2))
    try:
        assert rewards(shared, range(16)) == rewards(alone, range(16))
    finally:
        shared.close()


@pytest.mark.parametrize(
    ("overrides", "moved"),
    [
        (["+env.curriculum.terrain={promote:1.5,demote:2}"], 1),
        (["+env.curriculum.terrain={promote:0.5,demote:2}"], 0),
        (["+env.curriculum.terrain={promote:0.5,demote:0.6}"], -1),
        (["+env.curriculum.terrain={promote:1.5,demote:2}", "env.task.endings.low.height=1"], -1),
        (["+env.curriculum.terrain={promote:0.5,demote:0.6}", "+env.task.standing=1"], 0),
    ],
)
def test_the_level_of_an_episodes_ground_follows_its_tracking_error(overrides, moved):
    """The robot stands still, so its error is standing still's."""
    env = robots(
        1, "a1", MUJOCO, "env/terrain=steps", "env/task=velocity", "env.task.forward=[2,2]", *overrides
    )
    for level in (0, 2, 4):
        env.set_stages(np.zeros(1, int), [[0, level]])
        env.reset(np.zeros(1, int), [3])
        for _ in range(5):
            env.step(np.zeros((1, 12)))
        assert env.info(0)[LEVELS] == [np.clip(level + moved, 0, 4)]
        line = np.linspace((0, 0), (4.8, 4.8), 200)[None] + env.engine.ground.corner[0, :2]
        assert np.diff(env.engine.ground.heights(line)).max() == pytest.approx(0.02 * (level + 1))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (f"+env.curriculum.rewards.tilts={RAMP}", "'tilts' is no reward.*'tilt'"),
        (f"+env.curriculum.randomisers.pushes={RAMP}", "The randomisers are: mass, friction"),
        (f"+env.curriculum.commands={RAMP}", "no velocity command"),
        ("+env.curriculum.terrain.levels=3", "no velocity command"),
        ("+env.curriculum.randomisers.mass=2", "less than or equal to 1"),
    ],
)
def test_a_ramp_on_nothing_is_refused(override, message):
    with pytest.raises(UserError, match=message):
        robots(1, "a1", MUJOCO, override)
