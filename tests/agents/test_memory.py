"""`model/preprocessor=gru`."""

import runpy

import numpy as np
import pytest
import torch
import toys
from lab_kit import PROJECT, ROOT, assert_same_run, result, tiny
from torch import nn

import rl_lab
from rl_lab.agents.base import Parts
from rl_lab.agents.on_policy import OnPolicyAgent
from rl_lab.agents.student import StudentAgent, Teacher
from rl_lab.app import cli
from rl_lab.app.runs.build import build_models
from rl_lab.app.runs.schema import ModelSettings
from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import Noise
from rl_lab.data.normalizer import Normalizer
from rl_lab.data.rollouts import Rollout
from rl_lab.data.sequences import Sequences
from rl_lab.learners.distillation import Distillation
from rl_lab.learners.ppo import PPO
from rl_lab.models.actor import Actor
from rl_lab.models.controller import Driver
from rl_lab.models.critics import ValueCritic
from rl_lab.models.encoders import Encoder
from rl_lab.models.gru import GruEncoder
from rl_lab.models.policies import GaussianPolicy

pytestmark = pytest.mark.usefixtures("here")
GRU = "model/preprocessor=gru", "model.preprocessor.features=5"
Controller = runpy.run_path(str(ROOT / "examples/onnx/drive.py"))["Controller"]


def recurrent_actor(spec, seed=0):
    torch.manual_seed(seed)
    policy = GaussianPolicy(spec, GruEncoder(spec, features=5, sequence_length=4), hidden=[8])
    return Actor(Normalizer(spec.observation_size), policy)


def recurrent_agent(env, student=False, **settings):
    """Its learning rate is too small to change a weight."""
    spec, still = env.codec.spec(), 1e-30
    actor = recurrent_actor(spec)
    if student:
        learner = Distillation(spec, actor.policy, None, Noise(0), lr=still)
    else:
        learner = PPO(spec, actor.policy, ValueCritic(spec, actor.memory, hidden=[8]), Noise(0), lr=still)
    actor.normalizer.enabled = False
    parts = Parts(spec, actor, learner, None, Compiler(), 0, env.num_envs, 1000)
    return (StudentAgent if student else OnPolicyAgent)(parts, epochs=1, **settings)


def test_it_is_pytorchs_gru_reset_after_each_ending_and_blind_to_privileged_channels():
    gru, cell = GruEncoder(toys.spec(3, policy_size=2), features=5), nn.GRUCell(2, 5)
    layers = {"ih": gru.from_input, "hh": gru.from_carry}
    cell.load_state_dict(
        {f"weight_{name}": layer.weight.T for name, layer in layers.items()}
        | {f"bias_{name}": layer.bias for name, layer in layers.items()}
    )
    seen, carry, ended = torch.randn(6, 2, 3), torch.randn(2, 5), torch.zeros(6, 2, dtype=torch.bool)
    ended[2, 1] = True
    rows = gru.unroll(seen, carry, ended)
    for step in range(6):
        if step == 3:
            carry = torch.stack([carry[0], torch.zeros(5)])
        carry = cell(seen[step, :, :2], carry)
        torch.testing.assert_close(gru.for_policy(rows[step]), torch.cat([carry, seen[step, :, :2]], 1))
        torch.testing.assert_close(gru.for_critic(rows[step]), torch.cat([carry, seen[step]], 1))


def test_sequences_cover_a_rollout_of_any_length_but_for_discarded_steps():
    rollout = Rollout(toys.spec(), 7, 2)
    rollout.discarded[5, 1] = True
    sequences = Sequences(rollout, 1, 5)
    sequences.carries[..., 0] = np.arange(14).reshape(7, 2)
    batches = list(sequences.batches(8, np.random.default_rng(0)))
    rows = np.concatenate([batch.rows for batch in batches], 1).T.tolist()
    assert sorted(rows) == [[0, 2, 4, 6], [1, 3, 5, 7], [6, 8, 10, 12], [7, 9, 11, 13]]
    assert all((batch.carry[:, 0] == batch.rows[0]).all() for batch in batches)
    assert {row for batch in batches for row in batch.rows.ravel()[batch.learnt]} == set(range(14)) - {11}


def test_an_update_sees_the_probabilities_that_the_policy_acted_with():
    env = toys.batched(toys.Walkers, num_envs=3)
    agent = toys.run(recurrent_agent(env, rollout_steps=33, batch_size=12), env, 99)
    metrics = agent.metrics()
    assert metrics["train/n_updates"] == 9 and metrics["train/approx_kl"] == pytest.approx(0, abs=1e-8)


def test_a_time_limit_bootstraps_from_the_episodes_own_memory():
    env = toys.batched(lambda: toys.Counting(), max_episode_steps=3)
    agent = recurrent_agent(env, rollout_steps=6, gamma=0.5, normalize_rewards=False)
    for _ in range(6):
        agent.observe(env.step(agent.act(env.observation)))
    carry = None
    for age in range(4):
        seen, carry = agent.parts.actor.encode(torch.tensor([[float(age)]]), carry)
    expected = 1 + 0.5 * agent.learner.critic(seen).item()
    assert agent._rollout_with_advantages().value_target[[2, 5]].tolist() == pytest.approx([expected] * 2)


@pytest.mark.parametrize("cut_at", [8, 11])
def test_a_recurrent_teacher_follows_episodes_across_rollouts_and_cuts(cut_at):
    env = toys.batched(lambda: toys.Counting(), max_episode_steps=7)
    agent = recurrent_agent(env, student=True, rollout_steps=4)
    spec = env.codec.spec()
    agent.teacher = Teacher(recurrent_actor(spec), [0], [0])  # The student's twin.
    alone = Driver(recurrent_actor(spec))
    while agent.step < 24:
        if agent.step == cut_at:  # As when a resumed env cannot be restored.
            env.start(np.random.default_rng(0))
            agent.cut_episode(0)
        action = agent.act(env.observation)
        assert action == pytest.approx(alone(env.observation, env.lengths == 0))
        agent.observe(env.step(action))
        agent.learn()
    assert agent.updates == 6 and agent.metrics()["train/imitation_loss"] < 1e-12


def test_ppo_and_a_recurrent_teachers_student_resume_exactly():
    ppo = tiny(*GRU, "env.num_envs=2", "++algorithm.final_lr_fraction=1", algorithm="ppo")
    ppo = [line for line in ppo if not line.startswith("steps=")]
    student = [line for line in ppo if not line.startswith("model.critic")] + ["teacher=whole-ppo"]
    for name, arguments in (("ppo", ppo), ("student", student)):
        whole = rl_lab.train([*arguments, "steps=120", f"hydra.run.dir=whole-{name}"])
        cut = rl_lab.train([*arguments, "steps=60", f"hydra.run.dir=cut-{name}"])
        assert cli.run(["resume", str(cut), "steps=120"]) == 0
        assert_same_run(whole, cut)
    rl_lab.train([*ppo, "steps=2", "init=whole-student", "model.preprocessor.sequence_length=2"])


def test_the_example_driver_and_the_python_policy_keep_the_same_carry():
    run = rl_lab.train(tiny(*GRU, "steps=40", "model.policy.init=uniform", algorithm="ppo"))
    assert cli.run(["export", str(run)]) == 0
    controller, policy, seen = Controller(run / "export"), rl_lab.load_policy(run), np.float32([1, 0, 0.5])
    assert controller.memory == {
        "input": "carry",
        "output": "next_carry",
        "dtype": "float32",
        "shape": ["batch", 5],
    }
    live = [policy(seen).item() for _ in range(4)]
    assert np.abs(np.diff(live)).min() > 1e-4
    assert [controller.act(seen).item() for _ in range(4)] == pytest.approx(live, abs=1e-5)
    controller.reset()
    policy.reset()
    assert [controller.act(seen).item(), policy(seen).item()] == pytest.approx([live[0]] * 2, abs=1e-5)


def test_other_algorithms_refuse_it_and_name_a_history_that_works():
    for algorithm in ("sac", "mpc", "dqn"):
        with pytest.raises(UserError, match=r"only algorithm=ppo .*history") as refusal:
            rl_lab.train(
                tiny(*GRU, algorithm=algorithm, env="cartpole" if algorithm == "dqn" else "pendulum")
            )
    way_out = str(refusal.value).split("'")[-2]
    run = rl_lab.train([*PROJECT, *tiny(way_out, "steps=50", algorithm="dqn", env="cue")])
    assert rl_lab.load_policy(run).codec.observations.policy_size == 4 * 4


def test_a_policy_that_would_ignore_it_is_refused():
    def deaf(spec, encoder):
        return GaussianPolicy(spec, Encoder(spec))

    with pytest.raises(UserError, match="would not use it"):
        build_models(ModelSettings(policy=deaf, critic=ValueCritic, preprocessor=GruEncoder), toys.spec())


@pytest.mark.slow
def test_a_cue_is_recalled_after_twenty_steps():
    settings = ["env.num_envs=8", "steps=40_000", "eval.every=40_000", "eval.episodes=100", "seed=2"]
    run = rl_lab.train([*PROJECT, "env=cue", "algorithm=ppo", "model/preprocessor=gru", *settings])
    assert result(run)["eval_return"] == 1
