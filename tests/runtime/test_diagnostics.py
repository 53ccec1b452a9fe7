"""What a run logs about why it may not learn, and its videos."""

import io
from functools import partial

import numpy as np
import pytest
import torch
from lab_kit import assert_same_run, rows, tiny, wandb_records
from PIL import Image
from tensorboard.backend.event_processing import event_accumulator

import rl_lab
from rl_lab.core.errors import UserError
from rl_lab.core.optim import Adam, Soap
from rl_lab.core.specs import Transition
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.value_bias import ValueBias

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("make", [Adam, partial(Adam, max_grad_norm=0.1), Soap])
def test_a_gradients_norm_is_taken_before_clipping(make):
    weight = torch.zeros(2, 1, requires_grad=True)
    optimizer = make([("weight", weight)], 0.1)
    assert optimizer.gradient_norm() is None
    for _ in range(3):
        optimizer.minimize(3 * weight[0, 0] + 4 * weight[1, 0])
        if make is Soap:
            optimizer.realign()
    assert optimizer.gradient_norm() == pytest.approx(5, rel=1e-3)


@pytest.mark.parametrize(
    ("length", "terminates", "expected"), [(25, False, 3), (3, False, 3), (2, True, 13 - 1.9)]
)
def test_the_bias_of_a_critic_that_always_says_13(length, terminates, expected):
    """Each step earns 1, so at a discount of 0.9 an endless episode is worth 10, wherever it is cut."""
    bias = ValueBias(lambda observation, _: np.full(len(observation), 13.0), 0.9, 2)
    for step in range(length):
        ends, zeros = np.array([step == length - 1, False]), np.zeros((2, 1))
        bias.add(Transition(zeros, zeros, np.array([1.0, 50.0]), zeros, ends & terminates, ends))
    assert bias.mean() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("algorithm", "env", "norms"),
    [
        ("td3", "pendulum", {"actor_grad_norm", "critic_grad_norm"}),
        ("ppo", "pendulum", {"grad_norm"}),
        ("dqn", "cartpole", {"grad_norm"}),
    ],
)
def test_each_kind_of_critic_is_judged(algorithm, env, norms):
    last = rows(rl_lab.train(tiny("steps=100", algorithm=algorithm, env=env)))[-1]
    assert {name.removeprefix("train/") for name in last if "grad_norm" in name} == norms
    # An untrained critic says about 0, where a pendulum only loses and a pole only earns.
    assert last["eval/value_bias"] > 5 if env == "pendulum" else last["eval/value_bias"] < -2
    assert ("train/saturated_actions" in last) == (env == "pendulum")


def test_a_policy_at_its_bounds_is_saturated():
    checkpoints = Checkpoints(rl_lab.train(tiny("steps=1", "hydra.run.dir=source")))
    state = checkpoints.load("latest")
    state["training"]["agent"]["learner"]["policy.output.bias"][:] = torch.tensor([20.0, -5.0])
    checkpoints.save_latest(state)
    assert rows(rl_lab.train(tiny("steps=20", "init=source")))[0]["train/saturated_actions"] == 1
    assert rows(rl_lab.train(tiny("steps=20")))[0]["train/saturated_actions"] < 0.15  # Uniform: 0.01.


def test_each_evaluation_is_filmed_and_training_is_undisturbed():
    settings = "steps=80", "eval.every=40"
    run = rl_lab.train(tiny(*settings, "eval.video_seconds=0.1", "logger=[wandb,tensorboard]"))
    assert_same_run(run, rl_lab.train(tiny(*settings)))
    assert sorted(file.name for file in (run / "videos").iterdir()) == [
        "step-000000040.mp4",
        "step-000000080.mp4",
    ]

    images = event_accumulator.EventAccumulator(str(run / "tensorboard")).Reload().Images("eval/video")
    assert [image.step for image in images] == [40, 80]
    assert Image.open(io.BytesIO(images[0].encoded_image_string)).n_frames == 3  # At 30 a second.
    [file] = run.glob("wandb/offline-*/*.wandb")
    history = [record.history for record in wandb_records(file) if record.HasField("history")]
    assert [row.step.num for row in history if "eval/video" in str(row)] == [40, 80]


def test_an_env_that_cannot_be_filmed_is_refused_before_it_trains(here):
    with pytest.raises(UserError, match=r"eval.video_seconds=2: .*(no render_mode|draws no frames)"):
        rl_lab.train(tiny("eval.video_seconds=2", "hydra.run.dir=run", env="gusts"))
    assert not (here / "run").exists()
