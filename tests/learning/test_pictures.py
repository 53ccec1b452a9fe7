"""Learning from pictures: the encoder, its shifts, and a replay that keeps each frame once."""

import io
import os
import tracemalloc

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict
from lab_kit import PROJECT, assert_same_run, faulty, result, rows, tiny

from rl_lab import load_env, load_policy, train
from rl_lab.app import cli
from rl_lab.core.compile import native
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import Noise
from rl_lab.core.specs import ObservationPart, Transition
from rl_lab.core.system.opengl import choose_opengl
from rl_lab.data.normalizer import Normalizer
from rl_lab.data.replay import Replay
from rl_lab.envs.codec import Codec
from rl_lab.envs.codec.actions import ActionCodec
from rl_lab.envs.codec.observations import ObservationLayout
from rl_lab.models.conv import ConvEncoder

pytestmark = pytest.mark.usefixtures("here")
CONV = ["model/preprocessor=conv", "model.preprocessor.channels=[4,4]", "model.preprocessor.features=8"]


def codec_of(space):
    return Codec(ObservationLayout(space), ActionCodec(Box(-1, 1, (1,)), None, None))


@pytest.mark.parametrize(
    ("shape", "dtype", "picture"),
    [
        ((48, 64), "uint8", (1, 48, 64, 1)),
        ((48, 64, 9), "uint8", (1, 48, 64, 9)),
        ((3, 48, 64), "uint8", (3, 48, 64, 1)),
        ((4, 48, 64, 3), "uint8", (4, 48, 64, 3)),
        ((18, 48, 64), "uint8", (18, 48, 64, 1)),
        ((48, 64), "float32", None),
        ((8, 64), "uint8", None),
        ((4096,), "uint8", None),
    ],
)
def test_the_usual_layouts_are_known_as_pictures(shape, dtype, picture):
    assert ObservationPart("camera", shape, dtype, ("policy",)).picture == picture


def test_a_shift_moves_a_whole_picture_and_nothing_else():
    spec = codec_of(Dict(camera=Box(0, 255, (2, 20, 24, 3), np.uint8), speed=Box(-1, 1, (2,)))).spec()
    picture = np.random.default_rng(0).integers(256, size=(2, 20, 24, 3))
    row = torch.tensor([*picture.ravel(), 0.25, -0.5]).float().expand(300, -1)
    padded = np.pad(picture, [(0, 0), (2, 2), (2, 2), (0, 0)])
    crops = {(*padded[:, y : y + 20, x : x + 24].ravel(), 0.25, -0.5) for y in range(5) for x in range(5)}
    shifted = ConvEncoder(spec, shift=2).augmented(row, Noise(0), True)
    assert set(map(tuple, shifted.tolist())) == crops
    assert ConvEncoder(spec).augmented(row, Noise(0), False).equal(row)


def test_pixels_lose_their_background_and_keep_their_scale():
    normalizer = Normalizer(3, pixels=torch.tensor([True, True, False]))
    normalizer.update(torch.tensor([[200.0, 10, 1], [200, 50, 5]]))
    assert normalizer(torch.tensor([200.0, 250, 7])).tolist() == [0, 220, 2]


@pytest.mark.parametrize("stacked_first", [False, True])
def test_replay_gives_back_every_pixel_and_keeps_each_frame_once(stacked_first):
    rng, envs, steps, capacity = np.random.default_rng(0), 2, 130, 200
    film = rng.integers(256, size=(envs, steps + 3, 40, 48, 3), dtype=np.uint8)
    film[:, :, -1] = 0  # NumPy's own bytes type would drop these.

    def seen(step):
        frames = film[:, step : step + 3]
        picture = frames if stacked_first else np.concatenate(list(frames.swapaxes(0, 1)), -1)
        return {"angle": np.full((envs, 1), step / 7), "camera": picture}

    codec = codec_of(Dict(angle=Box(0, 99, (1,)), camera=Box(0, 255, seen(0)["camera"].shape[1:], np.uint8)))
    row = lambda step: codec.observations.encode_batch(seen(step))  # noqa: E731
    replay, loaded = (
        Replay(codec.spec(), capacity, rng, num_envs=envs, shares_frames=True) for _ in range(2)
    )
    tracemalloc.start()
    for step in range(steps):
        running = np.zeros(envs, bool)
        replay.add(
            Transition(row(step), np.zeros((envs, 1)), np.zeros(envs), row(step + 1), running, running)
        )
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    torch.save(replay.state_dict(), file := io.BytesIO())
    assert max(held, file.tell()) < 1.2 * capacity * film[0, 0].nbytes

    file.seek(0)
    loaded.load_state_dict(torch.load(file))
    oldest = steps - capacity // envs
    for each in (replay, loaded):
        observation, _, _, next_observation, _ = each.steps(each.newest(capacity).reshape(-1, envs))
        assert np.array_equal(observation, [row(step) for step in range(oldest, steps)])
        assert np.array_equal(next_observation, [row(step + 1) for step in range(oldest, steps)])


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("sac", ["algorithm.actor_lr=0.01", "algorithm.critic_lr=0.005", "algorithm.updates_per_step=1"]),
        ("dqn", ["env.discrete=true", "algorithm.lr=0.005", "algorithm.updates_per_step=1"]),
        ("ppo", ["env.discrete=true", "algorithm.lr=0.005", "steps=640"]),
    ],
)
def test_it_learns_what_only_the_picture_shows(algorithm, settings):
    budget = [
        "steps=240",
        "eval.every=999",
        "eval.episodes=3",
        "algorithm.gamma=0",
        "algorithm.batch_size=32",
    ]
    run = train([*PROJECT, *tiny(*CONV, *budget, *settings, algorithm=algorithm, env="lights")])
    assert result(run)["eval_return"] > 0.7 * 17  # A blind policy earns 0.
    observation, _ = (env := load_env(run)).reset(seed=0)
    del observation["privileged"]
    assert env.step(load_policy(run)(observation))[1] > 0


def test_it_resumes_exactly_traces_and_exports(monkeypatch):
    arguments = faulty("SIGINT", *CONV, "algorithm.replay_capacity=60", at=90, env="lights")
    whole = train(arguments)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("FAULTS", "on")
        train([*arguments, "hydra.run.dir=cut"])
    assert cli.run(["resume", "cut"]) == 0
    assert_same_run(whole, "cut")
    assert cli.run(["export", "cut"]) == 0  # It checks the graph against the policy.

    monkeypatch.setattr(native, "_shared_library", lambda traced, _: lambda inputs: traced.graph(*inputs))
    monkeypatch.setenv("CXX", "true")
    traced = train([word.replace("compile=false", "compile=true") for word in arguments])
    assert rows(traced) == rows(whole)


def test_a_picture_under_an_mlp_gets_a_hint(caplog):
    train([*PROJECT, *tiny("steps=1", env="lights")])
    assert "camera is a picture" in caplog.text and "model/preprocessor=conv" in caplog.text


@pytest.mark.parametrize(
    ("choice", "message"),
    [({}, "no observation is a picture"), ({"env": "lights", "algorithm": "dyna"}, "cannot draw pictures")],
)
def test_an_encoder_that_cannot_be_used_is_refused(choice, message):
    with pytest.raises(UserError, match=message):
        train([*PROJECT, *tiny(*CONV, **choice)])


def test_dm_controls_frames_are_one_a_decision_and_oldest_first():
    choose_opengl()
    if os.environ.get("MUJOCO_GL") == "disable":
        pytest.skip("There is no EGL here.")
    env = load_env(train(tiny("experiment=pixels", "steps=1", "env.repeat=10", env="dmc")))
    first, _ = env.reset(seed=0)
    second, third = (env.step(np.ones(1))[0] for _ in range(2))
    assert third in env.observation_space and third.shape == (64, 64, 3)
    assert np.array_equal(third[..., 0], first[..., 2]) and np.array_equal(third[..., 1], second[..., 2])
    cart = [np.flatnonzero(third[32, :, frame] > 140).mean() for frame in range(3)]
    assert cart[0] < cart[1] < cart[2]
