"""The exported graph, run by onnxruntime, against values worked out by hand."""

import json
import math

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from gymnasium import spaces

from rl_lab.core.errors import UserError
from rl_lab.data.normalizer import Normalizer
from rl_lab.envs.build import EnvSettings, build_env
from rl_lab.models import policies
from rl_lab.models.actor import Actor
from rl_lab.models.controller import Driver
from rl_lab.models.distributions import Point
from rl_lab.models.encoders import Encoder, SharedEncoder
from rl_lab.results import export as exporting
from rl_lab.results.graph import to_onnx
from rl_lab.results.outputs import OutputFolder

LINE = spaces.Box(-5, 5, (1,), np.float32)


class Sampling(gymnasium.Env):
    """Shows random observations, and insists on actions that its space contains."""

    dt = 0.04

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observation_space.sample(), 0.0, False, False, {}


def build(observations, actions, policy=policies.DeterministicPolicy, encoder=Encoder, **network):
    torch.manual_seed(0)
    env = build_env(lambda: Sampling(observations, actions), EnvSettings())
    spec = env.codec.spec()
    actor = Actor(Normalizer(spec.observation_size), policy(spec, encoder(spec), **{"hidden": [8]} | network))
    return actor, env


def pass_through(actor, weights):
    """Make a policy with no hidden layer compute `observation @ weights`."""
    with torch.no_grad():
        actor.policy.output.weight.copy_(torch.tensor(weights))
        actor.policy.output.bias.zero_()


def export(actor, env, folder):
    manifest = exporting.export(
        actor, env.codec, env.vector, OutputFolder(folder, "export", exporting.FILES), {}
    )
    assert manifest == json.loads((folder / "policy.json").read_bytes(), parse_constant=pytest.fail)
    return manifest, onnxruntime.InferenceSession(folder / "policy.onnx")


def test_the_graph_normalises_squashes_and_scales_to_an_off_centre_float64_box(tmp_path):
    actor, env = build(LINE, spaces.Box(10, 12, (1,), np.float64), hidden=[])
    pass_through(actor, [[1.0]])
    actor.normalizer.update(torch.tensor([[1.0], [5.0]]))  # Mean 3, standard deviation 2.
    manifest, session = export(actor, env, tmp_path)

    for readings in ([3.0], [3.0, 5.0, -1.0], [4.0] * 1000):
        (action,) = session.run(None, {"observation": np.array(readings, np.float32)[:, None]})
        assert action.dtype == np.float64
        assert action[:, 0] == pytest.approx([11 + math.tanh((x - 3) / 2) for x in readings], abs=2e-6)
    assert manifest["control_period"] == 0.04
    assert manifest["outputs"][0]["channels"] == [{"name": "action.0", "unit": "", "low": 10, "high": 12}]
    assert b".py" not in (tmp_path / "policy.onnx").read_bytes()
    model = onnx.load(tmp_path / "policy.onnx")
    assert model.ir_version == onnx.helper.find_min_ir_version_for(model.opset_import) == 8
    onnx.checker.check_model(model, full_check=True)


def test_a_graph_without_the_normaliser_fails_the_check_and_writes_nothing(tmp_path, monkeypatch):
    actor, env = build(LINE, spaces.Box(-1, 1, (2,)))
    forgetful = to_onnx(actor, env.codec)
    actor.normalizer.update(torch.tensor([[1.0], [5.0]]))
    monkeypatch.setattr(exporting, "to_onnx", lambda *_: forgetful)
    with pytest.raises(UserError, match="differ by"):
        export(actor, env, tmp_path / "export")
    assert not (tmp_path / "export").exists()


@pytest.mark.parametrize(("shift", "passes"), [(1e-5, True), (4e-5, False)])
def test_the_tolerance_is_a_share_of_the_action_range(shift, passes):
    actor, env = build(LINE, spaces.Box(-1000, 1000, (1,)), hidden=[])
    pass_through(actor, [[0.0]])
    model = to_onnx(actor, env.codec)
    actor.policy.output.bias.data += shift
    error = exporting.largest_error(model, actor, env.codec, [np.zeros(1, np.float32)])
    assert error == pytest.approx(shift / 2, rel=1e-3)
    assert (error <= exporting.TOLERANCE) == passes


@pytest.mark.parametrize(
    ("policy", "actions", "weights"),
    [
        (policies.CategoricalPolicy, spaces.Discrete(2), [[1.0, 1.0]]),
        (policies.GaussianPolicy, spaces.Box(0, 1, (1,), np.int32), [[0.0, 0.0]]),
    ],
)
def test_a_tie_may_fall_either_way_but_a_clear_choice_may_not(policy, actions, weights):
    actor, env = build(LINE, actions, policy, hidden=[])
    pass_through(actor, weights)
    model, observations = to_onnx(actor, env.codec), [np.ones(1, np.float32)]
    favoured = 1 if env.codec.actions.choices else 0
    for shift, passes in ((1e-6, True), (0.01, False)):
        actor.policy.output.bias.data[favoured] = shift
        assert Driver(actor)(np.array(observations))[0, 0] > 0
        assert (exporting.largest_error(model, actor, env.codec, observations) <= 1e-5) == passes


@pytest.mark.parametrize(
    ("policy", "actions", "settings"),
    [
        (policies.TanhPolicy, spaces.Box(-2, 3, (2, 2), np.float16), {"layer_norm": True}),
        (
            policies.GaussianPolicy,
            spaces.Box(-np.inf, np.inf, (1,)),
            {"std": "learned", "activation": "gelu"},
        ),
        (policies.GaussianPolicy, spaces.Box(0, 200, (), np.uint8), {"std": "fixed", "fixed_std": 0.1}),
        (policies.CategoricalPolicy, spaces.Discrete(3, start=-1), {"encoder": SharedEncoder}),
        (policies.GreedyPolicy, spaces.Discrete(4), {"activation": "silu"}),
    ],
)
def test_every_policy_type_exports_in_the_action_spaces_shape_and_dtype(tmp_path, policy, actions, settings):
    actor, env = build(spaces.Box(-5, 5, (3,), np.float64), actions, policy, **settings)
    manifest, session = export(actor, env, tmp_path)
    (batch,) = session.run(None, {"observation": np.random.default_rng(0).uniform(-5, 5, (7, 3))})
    assert (batch.shape, batch.dtype) == ((7, *actions.shape), actions.dtype)
    assert all(actions.contains(np.asarray(action)) for action in batch)
    assert manifest["outputs"][0]["discrete"] == isinstance(actions, spaces.Discrete)


def test_nested_spaces_become_sorted_named_ports_without_the_privileged_part(tmp_path):
    observations = spaces.Dict(
        [
            ("tanh", spaces.Discrete(3, start=5)),
            ("privileged", spaces.Box(-1, 1, (4,))),
            ("pair", spaces.Tuple([spaces.MultiBinary(1), spaces.MultiDiscrete([2, 2], start=[1, 7])])),
            ("action", spaces.Dict({"arm": spaces.Box(0, 255, (1, 1), np.uint8)})),
        ]
    )
    actions = spaces.Dict([("leg", spaces.Box(-1, 1, (1,))), ("arm", spaces.Box(-100, 100, (1,), np.int16))])
    actor, env = build(observations, actions, hidden=[])
    # The row is: arm, the bit, codes of 1 and 2, codes of 7 and 8, codes of 5, 6 and 7.
    pass_through(actor, [[0.001 * 2**index, 0.01 * index] for index in range(9)])
    manifest, session = export(actor, env, tmp_path)

    names = ["action.arm_", "pair.0", "pair.1", "tanh"]
    assert (
        [port["name"] for port in manifest["inputs"]] == [port.name for port in session.get_inputs()] == names
    )
    assert [port.name for port in session.get_outputs()] == ["action.arm", "action.leg"]
    assert [port["path"] for port in manifest["inputs"]] == [
        ["action", "arm"],
        ["pair", 0],
        ["pair", 1],
        ["tanh"],
    ]
    assert [(c["low"], c["high"]) for c in manifest["inputs"][2]["channels"]] == [(1, 2), (7, 8)]
    readings = [np.array([[[3]]], np.uint8), np.array([[1]], np.int8), np.array([[2, 7]]), np.array([6])]
    arm, leg = session.run(None, dict(zip(names, readings, strict=True)))
    assert (arm.dtype, arm.item()) == (np.int16, round(100 * math.tanh(0.001 * (3 + 2 + 8 + 16 + 128))))
    assert leg.item() == pytest.approx(math.tanh(0.01 * (1 + 3 + 4 + 7)), abs=1e-6)


def test_a_policy_that_cannot_be_traced_is_explained():
    class Branching(policies.DeterministicPolicy):
        def forward(self, observation):
            outputs = self.outputs(observation)
            return Point(outputs.tanh() if observation.numpy().sum() > 0 else -outputs.tanh())

    actor, env = build(LINE, spaces.Box(-1, 1, (1,)), Branching)
    with pytest.raises(UserError, match=r"model\.policy: PyTorch cannot"):
        to_onnx(actor, env.codec)
