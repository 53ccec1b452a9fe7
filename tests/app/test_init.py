"""`init=RUN`, and the warning for a run that has learnt nothing."""

import shutil

import gymnasium
import numpy as np
import pytest
import torch
from lab_kit import ROOT, assert_same_run, checkpoint, tiny
from robot_kit import robot

import rl_lab
from rl_lab.app import cli
from rl_lab.app.runs.assets.other_runs import copy_for_upload
from rl_lab.app.runs.build import build_models
from rl_lab.app.runs.load import open_run
from rl_lab.core.errors import UserError
from rl_lab.envs.flat import Episode
from rl_lab.runtime.baselines import affordable_episodes, against_standing_still

pytestmark = pytest.mark.usefixtures("here")


def train(folder, *more, **choices):
    return rl_lab.train(tiny("steps=60", f"hydra.run.dir={folder}", *more, **choices))


@pytest.mark.parametrize("algorithm", ["sac", "td3", "ppo", "dqn", "dyna"])
def test_a_run_starts_with_the_others_networks_and_new_optimisers(algorithm):
    choices = {"algorithm": algorithm, "env": "cartpole" if algorithm == "dqn" else "pendulum"}
    source = train("source", "steps=80", **choices)
    old, new = checkpoint(source), checkpoint(train("new", "init=source", "steps=1", "seed=1", **choices))
    taken = [key for key in old if key.endswith(("weight", "bias")) or "trainer/model" in key]
    taken += [key for key in old if "normalizer" in key and algorithm != "ppo"]
    taken = [key for key in taken if "/best/" not in key and "/online/" not in key]
    assert len(taken) > 8
    assert [key for key in taken if old[key] != new[key]] == []
    assert {new[key] for key in new if key.endswith("remaining")} == {"[1.0, 1.0]"}


@pytest.mark.parametrize("algorithm", ["td3", "dqn"])
def test_a_policy_alone_is_taken_over(algorithm, here):
    choices = {"algorithm": algorithm, "env": "cartpole" if algorithm == "dqn" else "pendulum"}
    copy_for_upload(train("source", **choices), here / "artifact", code=False)
    new = train("new", "init=artifact", "steps=1", "seed=1", **choices)
    old, new = checkpoint("source"), checkpoint(new)
    assert new["/actor/policy.output.weight"] == old["/actor/policy.output.weight"]


def test_channels_are_matched_by_name(caplog):
    a1 = "env/engine=mujoco", "env/sensors=[imu,motor_angle]"
    source = train("source", *a1, env="a1")
    more = a1[0], "env/sensors=[accelerometer,imu,last_action,motor_angle]"
    new = train("new", *more, "init=source", "steps=1", "seed=1", env="a1")
    assert "New channels start with no influence: accelerometer.x" in caplog.text
    env = robot("a1", *more)
    env.reset(seed=0)
    seen = env.step(np.ones(12))[0]
    np.testing.assert_allclose(rl_lab.load_policy(new)(seen), rl_lab.load_policy(source)(seen), atol=1e-6)
    train("fewer", a1[0], "env/sensors=[motor_angle]", "init=source", env="a1")
    assert "gone are taken to be at their mean: imu.roll" in caplog.text


def test_a_new_channel_has_statistics_of_its_own():
    train("source", "env/engine=mujoco", "env/sensors=[imu]", "steps=150", env="a1")
    more = "env/engine=mujoco", "env/sensors=[imu,foot_position]", "init=source"
    policy = rl_lab.load_policy(train("new", *more, env="a1"))
    feet = [name.startswith("foot_position") for name in policy.codec.spec().channels]
    assert policy.actor.normalizer.std[feet].max() < 0.15  # Its legs are 0.4 m long.


@pytest.mark.parametrize("algorithm", ["sac", "td3", "ppo"])
def test_joints_are_matched_by_name(algorithm):
    arm = f"env.urdf={ROOT / 'examples/urdf/arm.urdf'}", "env/sensors=[motor_angle,last_action]"
    source = train("source", *arm, env="urdf", algorithm=algorithm)
    joints = [channel.name for channel in rl_lab.load_policy(source).codec.meaning.actions]
    order = [2, 0, 1]
    reordered = f"env.robot.joints=[{','.join(joints[index] for index in order)}]"
    new = train("new", *arm, reordered, "init=source", "steps=1", env="urdf", algorithm=algorithm)

    seen = torch.tensor([[0.3, -0.2, 0.9, 0.1, 0.5, -0.4]])
    (old_policy, old_critic), (new_policy, new_critic) = networks(source), networks(new)
    moved = seen[:, [*order, *(3 + index for index in order)]]
    theirs, ours = old_policy(seen), new_policy(moved)
    torch.testing.assert_close(ours.mode, theirs.mode[:, order])
    if algorithm != "td3":
        torch.testing.assert_close(ours.std, theirs.std[..., order])
    if algorithm != "ppo":
        torch.testing.assert_close(new_critic(moved, ours.mode), old_critic(seen, theirs.mode))


def networks(run):
    model, state, codec = open_run(run, "latest")
    actor, critic = build_models(model, codec.spec())
    actor.load_state_dict(state["actor"])
    learner = state["training"]["agent"]["learner"]
    learner = {key.removeprefix("online."): value for key, value in learner.items()}
    critic.load_state_dict({name: learner[f"critic.{name}"] for name in critic.state_dict()})
    return actor.policy, critic


def test_actions_that_mean_something_else_are_refused(here):
    arm = f"env.urdf={ROOT / 'examples/urdf/arm.urdf'}", "env/sensors=[motor_angle]"
    train("source", *arm, env="urdf")
    for change, message in (
        ("env/action=torque", "env.action.mode is position there and torque here"),
        ("env.action.repeat=5", "the control rate in Hz is 20 there and 40 here"),
        ("env.robot.pose=0.25", r"the rest pose of \w+ is \S+ there and 0.25 here"),
        ("env.action.bounds=[-0.5,0.5]", r"is \[-1, 1\] there and \[-0.5, 0.5\] here"),
    ):
        with pytest.raises(UserError, match=message):
            train("new", *arm, change, "init=source", env="urdf")
    with pytest.raises(UserError, match="mode is position there and torque here"):
        cli.run(["eval", "source", "env/action=torque"])

    shutil.copytree(ROOT / "tests/formats/2/arm", "stored")
    with pytest.raises(UserError, match="mode is position there and torque here"):
        train("new", arm[0], "env/action=torque", "init=stored", env="urdf")


def test_an_edited_robot_is_evaluated_under_the_trained_action_map(here, caplog):
    text = (ROOT / "examples/urdf/arm.urdf").read_text()
    (urdf := here / "arm.urdf").write_text(text)
    run = train("run", "env.urdf=arm.urdf", env="urdf")
    urdf.write_text(text.replace('upper="1.4"', 'upper="2.8"'))
    with rl_lab.load_env(run) as own, rl_lab.load_env(run, ["env.urdf=arm.urdf"]) as edited:
        maps = [env.get_wrapper_attr("deployment")["action"] for env in (own, edited)]
    assert maps[0]["high"] != maps[1]["high"]
    assert [maps[0][key] for key in ("offset", "matrix")] == [maps[1][key] for key in ("offset", "matrix")]


def test_it_resumes_exactly_without_the_other_run():
    source, settings = train("source"), ("init=source", "algorithm.replay_capacity=100")
    whole, cut = train("whole", *settings, "steps=120"), train("cut", *settings)
    shutil.rmtree(source)
    assert cli.run(["resume", str(cut), "steps=120"]) == 0
    assert_same_run(whole, cut)


def test_a_mismatch_is_explained_before_there_is_a_folder(here, caplog):
    train("source")
    for more, choices, message in (
        (["init=nowhere"], {}, "init=.*nowhere"),
        (["init=source", "model.policy.activation=elu"], {}, "policy.activation is relu there and elu here"),
        (["init=source"], {"env": "cartpole", "algorithm": "dqn"}, "its actions are Box"),
    ):
        with pytest.raises(UserError, match=message):
            train("new", *more, **choices)
    assert not (here / "new").exists()
    train("new", "init=source", "model.critic.hidden=[4]")
    train("td3", "steps=1", algorithm="td3")
    train("newer", "init=td3", "steps=1", "model.critic.hidden=[4]", algorithm="td3")
    assert "The critic starts afresh: model.critic.hidden" in caplog.text


class Effort(gymnasium.Env):
    """Pays `weight` times the action's size, so zero is the best action or the worst."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, weight):
        self.weight = weight

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), self.weight * abs(action.item()), False, False, {}


@pytest.mark.parametrize("weight", [-1, 1])
def test_a_run_says_when_a_constant_action_does_as_well(weight, monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Effort-v0", Effort, kwargs={"weight": weight})
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    run = train("run", "env.id=Effort-v0", env="gym")
    assert ("no better than a constant action" in (run / "train.log").read_text()) == (weight < 0)


def test_the_comparison_costs_a_fiftieth_of_the_run_or_one_episode():
    played = [Episode(0, 0.0, 100, {})] * 10
    assert [affordable_episodes(played, steps) for steps in (10, 15_000, 10**6)] == [1, 3, 10]


def test_only_the_command_that_is_not_followed_is_named():
    standing = {"eval/standing/velocity_error": 0.6, "eval/standing/yaw_rate_error": 0.5}
    [warning] = against_standing_still(standing | {"eval/velocity_error": 0.2, "eval/yaw_rate_error": 0.49})
    assert "yaw_rate_error is 0.49 rad/s against 0.50" in warning
