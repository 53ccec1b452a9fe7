"""`algorithm=bc`, and off-policy learners that stay near a log's actions."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from lab_kit import PROJECT, assert_same_run, resolved, rows, tiny

import rl_lab
from rl_lab.app import cli
from rl_lab.app.runs.build import assemble
from rl_lab.app.runs.schema import plan
from rl_lab.core.errors import UserError
from rl_lab.learners.anchor import LogAnchor
from rl_lab.runtime.execution import Execution
from rl_lab.runtime.loop import Training

STATES = np.random.default_rng(0).uniform(-1, 1, (600, 3))
QUICK = ["eval.episodes=1", "env.max_episode_steps=5", "compile=false", "threads=1", "device=cpu"]


def save(actions, observations=STATES, **arrays):
    """Ten episodes."""
    episode = np.arange(len(actions)) * 10 // len(actions)
    arrays |= {"observations": observations, "next_observations": np.roll(observations, -1, 0)}
    np.savez("log.npz", actions=actions, episode=episode, **arrays)


@pytest.fixture(autouse=True)
def log(here):
    save(1.5 * STATES[:, :1])


def clone(*more, folder="bc"):
    return rl_lab.train(["algorithm=bc", "data.path=log.npz", *QUICK, *more, f"hydra.run.dir={folder}"])


def test_it_clones_and_exports_and_never_learns_from_the_held_out_episode():
    actions = 1.5 * STATES[:, :1]
    actions[300:360] += 0.4
    save(actions)
    run = clone("data.updates=250", "model.policy.hidden=[32]", "algorithm.lr=0.02")
    assert rows(run)[-1]["train/fitted_error"] < 0.03
    assert rows(run)[-1]["train/held_out_error"] == pytest.approx(0.4 / 2, abs=0.02)
    assert cli.run(["export", "bc"]) == 0
    session = onnxruntime.InferenceSession(next(run.rglob("*.onnx")))
    [action, *_] = session.run(None, {session.get_inputs()[0].name: np.float32([[0.5, 0, 0]])})
    assert action.item() == pytest.approx(0.75, abs=0.06)


def test_it_clones_discrete_actions_from_pictures():
    right = np.random.default_rng(0).integers(2, size=(100, 1))
    pictures = np.random.default_rng(0).integers(40, size=(100, 20, 24, 2), dtype=np.uint8)
    for frame, sides in enumerate([np.roll(right[:, 0], 1), right[:, 0]]):
        pictures[sides == 1, 6:14, 14:22, frame] += 200
        pictures[sides == 0, 6:14, 2:10, frame] += 200
    parts = {"camera": pictures, "speed": STATES[:100, :2], "privileged.above": 0 * pictures}
    arrays = {f"observations.{name}": part for name, part in (parts | {"privileged.mass": 0 * right}).items()}
    np.savez("log.npz", actions=right, episode=np.arange(100) // 10, **arrays)
    model = ["model/preprocessor=conv", "model/policy=categorical", "algorithm.batch_size=16"]
    run = clone(*PROJECT, "env=lights", "+env.discrete=true", *model, "data.updates=40")
    assert rows(run)[-1]["train/held_out_error"] == 0 and rows(run)[-1]["eval/mean_reward"] == 5


def test_it_resumes_exactly(monkeypatch):
    short, advance = ["data.updates=40", "checkpoint.every=20", "log_every=10"], Training._advance

    def crashing(training):
        advance(training)
        assert training.step < 30

    whole = clone(*short, folder="whole")
    with monkeypatch.context() as patch, pytest.raises(AssertionError):
        patch.setattr(Training, "_advance", crashing)
        clone(*short)
    assert cli.run(["resume", "bc"]) == 0
    assert_same_run(whole, "bc")


def test_the_default_dyna_and_ppo_start_from_it():
    cloned = rl_lab.load_policy(clone("data.updates=60"))
    as_cloned = ["model/policy=normed_tanh", "model.policy.hidden=[128,128]", "model.policy.activation=relu"]
    for choice in (["algorithm=auto_sac"], ["algorithm=dyna"], ["algorithm=ppo", *as_cloned]):
        started = rl_lab.load_policy(rl_lab.train([*choice, "init=bc", "steps=1", *QUICK]))
        assert started(STATES[0]) == pytest.approx(cloned(STATES[0]))
        assert started.actor(torch.tensor(STATES).float()).std.mean().item() == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["steps=100"], "Set steps=0.*init=RUN"),
        (["data.path=null"], "data.path=FILE"),
        (["+data.cloning=1"], "does nothing else"),
        (["algorithm=dqn", "env=cartpole", "steps=0", "+data.cloning=1"], "DQN cannot stay near"),
    ],
)
def test_what_cannot_work_is_refused(overrides, message):
    if "env=cartpole" in overrides:
        save(np.zeros(600), np.zeros((600, 4)), rewards=np.ones(600))
    with pytest.raises(UserError, match=message):
        clone(*overrides)
    assert not Path("bc").exists()


def test_the_anchor_pulls_logged_rows_alone_in_units_of_the_critics_slope():
    anchor, action = LogAnchor(2.0, 3), torch.zeros(3, 2, requires_grad=True)
    anchor.mark([(False, 1), (True, 2)])
    value = (action * torch.tensor([[3.0, -3], [0, 6], [3, 3]])).sum(-1)
    logged = torch.tensor([[1.0, 1], [0.3, -0.1], [0.9, 0.2]])
    loss, _ = anchor.added_to(torch.zeros(()), value, action, action - logged)
    # Two thirds of the mean slope of 3, shared between two rows.
    assert torch.autograd.grad(loss, action)[0].ravel().tolist() == pytest.approx([0, 0, -1, 1, -1, -1])


@pytest.mark.parametrize(
    ("algorithm", "more", "spread", "expected"),
    [
        ("td3", [], 1.0, 1.0),
        ("dyna", [], 0.1, 0.0),
        ("auto_sac", [], 0.1, 0.0),
        ("td3", ["+data.cloning=0"], 0.1, 1.0),
    ],
)
def test_offline_a_policy_leaves_only_a_random_logs_actions(algorithm, more, spread, expected, monkeypatch):
    """The larger the action, the larger the reward."""
    monkeypatch.setattr("rl_lab.learners.anchor.CLONING_UPDATES", 30)
    actions = np.random.default_rng(1).uniform(-spread, spread, (600, 1))
    save(2 * actions, rewards=actions[:, 0], terminations=np.ones(600))
    quick = ["algorithm.batch_size=64", "algorithm.actor_lr=0.02", "algorithm.critic_lr=0.02"]
    quick += ["algorithm.policy_delay=1", "data.updates=120"]
    config = resolved(*tiny("steps=0", "data.path=log.npz", *quick, *more, algorithm=algorithm))
    agent = assemble(plan(config), Execution("cpu", "float32", False, 1)).agent
    while agent.step < 120:
        agent.learn_offline()
    taken = agent.parts.actor(torch.tensor(STATES).float()).mode
    assert taken.mean().item() == pytest.approx(expected, abs=0.1)
