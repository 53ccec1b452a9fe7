"""Goals: the success rate, and relabelled rows against what the env itself went through."""

import contextlib
import sys
from functools import partial

import gymnasium
import numpy as np
import pytest
import toys
from gymnasium import spaces
from lab_kit import PROJECT, assert_same_run, checkpoint, faulty, rows, tiny
from report_kit import read_csv

import rl_lab
from rl_lab.app import cli
from rl_lab.core.errors import UserError
from rl_lab.core.specs import Batch
from rl_lab.data.hindsight import Hindsight
from rl_lab.data.replay import Replay
from rl_lab.envs.goals import goals_of
from rl_lab.runtime.evaluation import play, summarise

sys.path.append(PROJECT[1])
from goal_envs import DeclaredLine, Line

GAMMA = 0.9
ON = "algorithm.hindsight.enabled=true"


def own_env(name):
    return [f"env._target_=goal_envs.{name}", "~env.id", "~env.kwargs"]


def filled(factory, num_envs, n_step, capacity, steps=400):
    """Hindsight over random steps, and the path of every episode."""
    make = partial(toys.batched, factory, max_episode_steps=9)
    env, rng = make(num_envs=num_envs), np.random.default_rng(0)
    spec = env.codec.spec()
    replay = Replay(spec, capacity, rng, num_envs=num_envs, n_step=n_step)
    hindsight = Hindsight(replay, goals_of(make()), 0.8, rng)
    while replay.added < steps:
        replay.add(step := env.step(spec.random_actions(num_envs, rng)))
        hindsight.observe(step)
        if rng.random() < 0.05:  # It keeps track of episodes as it is asked for rows.
            hindsight.sample((1, 4), GAMMA)
    return hindsight, {
        name: path for each in env.vector.envs for name, path in each.unwrapped.episodes.items()
    }


def drawn(hindsight, count=600):
    batch, _ = hindsight.sample((2, count // 2), GAMMA)
    return [Batch(*row) for row in zip(*(column.flatten(0, 1).tolist() for column in batch), strict=True)]


@pytest.mark.parametrize(("num_envs", "n_step", "capacity"), [(1, 1, 1000), (1, 3, 70), (3, 4, 100)])
@pytest.mark.parametrize("terminates", [True, False])
@pytest.mark.parametrize("kind", ["sparse", "dense", "declared"])
def test_a_relabelled_return_is_what_the_env_would_have_paid(kind, terminates, num_envs, n_step, capacity):
    cls = DeclaredLine if kind == "declared" else partial(Line, dense=kind == "dense")
    hindsight, paths = filled(partial(cls, terminates=terminates), num_envs, n_step, capacity)
    lengths, discounts = set(), set()
    for row in drawn(hindsight):
        (_, goal, name, first), (place, next_goal, next_name, last) = row.observation, row.next_observation
        path, first, last = paths[name], int(first), int(last)
        assert (next_name, next_goal) == (name, goal)
        assert goal in [later for later, _ in path[last:]]
        total, discount = 0.0, 1.0
        for at, crashed in path[first + 1 : last + 1]:
            assert discount, "It went on past a termination."
            total += discount * (-(abs(at - goal) if kind == "dense" else float(at != goal)) - 10 * crashed)
            # A crash just as a goal that terminates is reached cannot be told from the success.
            hidden = terminates and abs(at) == 2 and (at, crashed) == path[-1] and at != goal and crashed
            discount *= GAMMA * (not (crashed or (terminates and at == goal)))
        assert row.reward == pytest.approx(total, abs=1e-5)
        assert hidden or row.discount == pytest.approx(discount)
        assert last - first == n_step or (0 < last - first < n_step and place == goal)
        lengths.add(last - first)
        discounts.add(bool(row.discount))
    assert lengths == set(range(1, n_step + 1)) and discounts == {True, False}


def test_every_stored_step_and_every_later_goal_is_drawn():
    hindsight, paths = filled(partial(Line, terminates=False), 2, 1, 30)
    stored = hindsight.replay.steps(np.arange(30))[0][:, 2:].int().tolist()
    expected = {(name, step, goal) for name, step in stored for goal, _ in paths[name][step + 1 :]}
    assert {(*row.observation[2:], row.observation[1]) for row in drawn(hindsight, 4000)} == expected


def test_no_row_starts_at_a_goal_that_would_have_ended_the_episode():
    hindsight, _ = filled(Line, 1, 1, 1000)
    assert all(row.observation[0] != row.observation[1] for row in drawn(hindsight))


def test_goals_reach_the_envs_function_in_its_own_space():
    class Cells(toys.Constant):
        cell = spaces.MultiDiscrete([3, 4], start=[1, -2])
        observation_space = spaces.Dict(achieved_goal=cell, desired_goal=cell)

        def observe(self):
            return {"achieved_goal": np.array([3, -1]), "desired_goal": np.array([1, 1])}

        def compute_reward(self, achieved_goal, desired_goal, info):
            return (achieved_goal * desired_goal) @ [100, 1]

    env = toys.batched(Cells)
    goals = goals_of(env)
    assert goals.reward(env.observation[:, goals.achieved], env.observation[:, goals.desired]) == [299]


class NeedsInfo(Line):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return super().compute_reward(achieved_goal, desired_goal, info) - info["effort"]

    def step(self, action):
        return self.observe(), 0.0, False, False, {}


@pytest.mark.parametrize(
    ("factory", "wrapper", "message"),
    [
        (toys.Constant, None, r"no observation\['achieved_goal'\] and .* no compute_reward"),
        (NeedsInfo, None, r"KeyError\('effort'\).*info.get"),
        (Line, gymnasium.wrappers.NormalizeReward, "Take NormalizeReward out"),
        (Line, partial(gymnasium.wrappers.TransformReward, func=lambda r: 2 * r), "Take TransformReward out"),
        (Line, partial(gymnasium.wrappers.FrameStackObservation, stack_size=2), "reshapes the goals"),
    ],
)
def test_an_env_that_cannot_be_relabelled_is_refused(factory, wrapper, message):
    with pytest.raises(UserError, match=f"{ON}: .*{message}"):
        goals_of(toys.batched(factory, wrappers={"one": wrapper}))


def test_repeated_actions_are_refused():
    with pytest.raises(UserError, match=f"{ON}: under env.repeat=4 a reward is a sum"):
        goals_of(toys.batched(Line, repeat=4))


@pytest.mark.parametrize("key", ["is_success", "success"])
@pytest.mark.parametrize(
    "failure", [{}, {"is_success": None}, {"is_success": np.float32(0)}, {"success": "no"}]
)
def test_the_success_rate_counts_every_episode_by_its_last_step(key, failure):
    class EveryThird(toys.Constant):
        played = 0

        def step(self, action):
            *step, _ = super().step(action)
            self.played += self.age == 2
            succeeds = self.age == 1 or self.played % 3 == 0
            return *step, {key: np.array(True)} if succeeds else failure

    env = toys.batched(partial(EveryThird, ends_at=2))
    episodes = play(env, lambda rows, _: rows, 8, np.random.default_rng(0))
    assert summarise(episodes)["eval/success_rate"] == 2 / 8


def test_hindsight_solves_what_replay_alone_does_not(here, capsys):
    common = [*PROJECT, *own_env("Bits"), "+env.size=12", "env.max_episode_steps=12", "algorithm=dqn"]
    common += ["steps=3000", "eval.every=3000", "eval.episodes=30", "algorithm.warmup_steps=200"]
    common += ["algorithm.updates_per_step=0.5", "algorithm.lr=3e-3", "algorithm.target_every=20"]
    common += ["algorithm.gamma=0.9", "algorithm.n_step=2", "algorithm.batch_size=64"]
    common += ["model.critic.hidden=[128]"]
    alone, helped = rl_lab.train(common), rl_lab.train([*common, ON])
    assert rows(alone)[-1]["eval/success_rate"] < 0.1 < 0.8 < rows(helped)[-1]["eval/success_rate"]
    assert rows(helped)[-1]["rollout/success_rate"] > rows(alone)[-1]["rollout/success_rate"]
    assert not any("hindsight" in key for key in checkpoint(alone))
    assert cli.run(["eval", str(helped)]) == 0
    [summary] = read_csv(helped / "eval/summary.csv")
    assert float(summary["success_rate"]) == rows(helped)[-1]["eval/success_rate"]
    assert f"success_rate    {float(summary['success_rate']):.3f} of episodes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("algorithm", "more"),
    [
        ("td3", ["algorithm.prioritized.enabled=true", "algorithm.replay_capacity=50", "algorithm.n_step=3"]),
        ("dyna", []),
        pytest.param("sac", ["compile=true"], marks=pytest.mark.slow),
    ],
)
def test_resuming_is_exact(algorithm, more, here, monkeypatch):
    arguments = faulty("SIGINT", *own_env("Line"), ON, "env.num_envs=2", *more, at=60, algorithm=algorithm)
    arguments += ["eval.every=150"]  # The evaluation env's own tripwire stays short of its step.
    whole = rl_lab.train(arguments)
    with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
        patch.setenv("FAULTS", "on")
        rl_lab.train([*arguments, "hydra.run.dir=cut"])
    assert rows("cut")[-1]["step"] == 120
    assert cli.run(["resume", "cut"]) == 0
    assert_same_run(whole, "cut")


def test_it_is_refused_before_a_folder_is_made(here):
    with pytest.raises(UserError, match="compute_reward"):
        rl_lab.train(tiny(ON))
    assert not list(here.iterdir())
