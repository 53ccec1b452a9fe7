"""MultiDiscrete and MultiBinary actions, from the codec to an export."""

import contextlib
import json
import sys

import numpy as np
import onnxruntime
import pytest
import torch
import toys
from gymnasium import spaces
from lab_kit import PROJECT, assert_same_run, faulty, result, rows, tiny

import rl_lab
from rl_lab.app import cli
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import Noise
from rl_lab.envs.codec.actions import ActionCodec
from rl_lab.models.encoders import Encoder
from rl_lab.models.policies import CategoricalPolicy

sys.path.append(PROJECT[1])
from panels import SPACES, Panel

pytestmark = pytest.mark.usefixtures("here")


def panel(kind):
    return ["env._target_=panels.Panel", "~env.id", "~env.kwargs", f"+env.kind={kind}"]


def test_the_distribution_is_that_of_independent_softmaxes():
    spec = toys.spec(1, 2, categories=(2, 3))
    policy, logits = CategoricalPolicy(spec, Encoder(spec), hidden=[]), torch.tensor([1.0, -1, -3, -2, -4])
    with torch.no_grad():
        policy.output.bias.copy_(logits)
    ours = policy(torch.zeros(20_000, 1))
    first, second = (torch.distributions.Categorical(logits=part) for part in logits.split([2, 3]))
    drawn = ours.draw(Noise(0))
    assert ours.mode[0].tolist() == [0, 1]
    assert torch.allclose(ours.log_prob(drawn), first.log_prob(drawn[:, 0]) + second.log_prob(drawn[:, 1]))
    assert torch.allclose(ours.entropy(Noise(0)), first.entropy() + second.entropy())
    shares = (3 * drawn[:, 0] + drawn[:, 1]).long().bincount() / len(drawn)
    assert torch.allclose(shares, torch.outer(first.probs, second.probs).flatten(), atol=0.01)


@pytest.mark.parametrize(("kind", "count"), [("dials", 30), ("switches", 16), ("both", 12)])
def test_random_actions_are_seeded_and_reach_every_action_of_the_space(kind, count):
    codec, space = toys.batched(lambda: Panel(kind=kind)).codec, SPACES[kind]()
    one, other = (codec.spec().random_actions(400, np.random.default_rng(0)) for _ in range(2))
    actions = [codec.actions.decode(row) for row in one]
    assert (one == other).all() and all(map(space.contains, actions))
    assert len({spaces.flatten(space, action).tobytes() for action in actions}) == count
    assert (np.array([codec.actions.encode(action) for action in actions]) == one).all()


def test_actions_have_the_spaces_dtype_or_the_one_asked_for():
    row = np.float32([2, 4, 0, 1])
    own, cast = (ActionCodec(SPACES["dials"](), dtype).decode(row) for dtype in (None, "float64"))
    assert own.tolist() == cast.tolist() == [[1, 14], [4, 1]]
    assert (own.dtype, cast.dtype) == (np.int16, np.float64)
    assert rl_lab.constant_action(SPACES["dials"]()).tolist() == [[0, 10], [4, 0]]


@pytest.mark.parametrize(
    ("kind", "compiled"),
    [
        ("dials", False),
        pytest.param("switches", False, marks=pytest.mark.slow),
        pytest.param("both", True, marks=pytest.mark.slow),
    ],
)
def test_ppo_learns_to_copy_a_panel_and_its_export_does_too(kind, compiled):
    settings = ["steps=2560", "algorithm.rollout_steps=256", "algorithm.lr=1e-2", "log_every=256"]
    settings += ["algorithm.gamma=0", "algorithm.epochs=4"]
    settings += ["env.num_envs=8", "env.max_episode_steps=10", f"compile={compiled}"]
    run = rl_lab.train([*PROJECT, "algorithm=ppo", *panel(kind), *settings])
    assert rows(run)[0]["rollout/ep_rew_mean"] < 5
    assert (result(run)["eval_return"], result(run)["compile"]) == (10, compiled)
    shown, _ = Panel(kind=kind).reset(seed=1)
    np.testing.assert_equal(rl_lab.load_policy(run)(shown), shown)

    assert cli.run(["export", str(run)]) == 0
    manifest = json.loads((run / "export/policy.json").read_text())
    leaves = [shown["gear"], shown["lamps"][0]] if kind == "both" else [shown]
    feed = {port["name"]: np.array([leaf]) for port, leaf in zip(manifest["inputs"], leaves, strict=True)}
    outputs = onnxruntime.InferenceSession(run / "export/policy.onnx").run(None, feed)
    for output, given in zip(outputs, feed.values(), strict=True):
        np.testing.assert_array_equal(output, given, strict=True)
    assert all(port["discrete"] for port in manifest["outputs"])


def test_resuming_is_exact(monkeypatch):
    arguments = faulty("SIGINT", *panel("both"), "env.num_envs=2", at=45, algorithm="ppo")
    whole = rl_lab.train(arguments)
    with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
        patch.setenv("FAULTS", "on")
        rl_lab.train([*arguments, "hydra.run.dir=cut"])
    assert result("cut")["step"] == 90
    assert cli.run(["resume", "cut"]) == 0
    assert_same_run(whole, "cut")


@pytest.mark.parametrize("choices", [["sac"], ["dqn"], ["sac", "model/policy=categorical"]])
def test_other_algorithms_name_ppo(choices):
    with pytest.raises(UserError, match="se algorithm=ppo"):
        rl_lab.train([*PROJECT, *tiny(*panel("switches"), *choices[1:], algorithm=choices[0])])
