"""Tiny environments whose true values are known, and agents built without Hydra."""

from functools import partial

import gymnasium
import numpy as np
import torch
from gymnasium import spaces

from rl_lab.agents.base import Parts
from rl_lab.agents.dyna import DynaAgent
from rl_lab.agents.exploration import EpsilonGreedy, GaussianNoise
from rl_lab.agents.off_policy import OffPolicyAgent
from rl_lab.agents.on_policy import OnPolicyAgent
from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.seeding import Noise, stream
from rl_lab.core.specs import Batch, ObservationPart, Spec
from rl_lab.data.normalizer import Normalizer
from rl_lab.envs.build import EnvSettings, build_env
from rl_lab.envs.codec.logs import LogCodec
from rl_lab.envs.vector import VectorEnv
from rl_lab.learners.ddpg import DDPG
from rl_lab.learners.dqn import DQN
from rl_lab.learners.ppo import PPO
from rl_lab.learners.sac import SAC
from rl_lab.models.actor import Actor
from rl_lab.models.critics import QCritic, ValueCritic
from rl_lab.models.dynamics import Dynamics
from rl_lab.models.encoders import Encoder
from rl_lab.models.policies import DeterministicPolicy, GreedyPolicy, TanhPolicy

UNIT = spaces.Box(-1, 1, (1,))


class Constant(gymnasium.Env):
    """Always the same observation and a reward of 1. It keeps the actions that it gets."""

    observation_space = UNIT

    def __init__(self, action_space=UNIT, ends_at=None):
        self.action_space, self.ends_at, self.received = action_space, ends_at, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.observe(), {}

    def observe(self):
        return np.float32([0.5])

    def step(self, action):
        self.received.append(action)
        self.age += 1
        return self.observe(), 1.0, self.age == self.ends_at, False, {}


class Counting(Constant):
    observation_space = spaces.Box(0, np.inf, (1,))

    def observe(self):
        return np.float32([self.age])


class Static(Constant):
    """Pure noise: nothing about it can be predicted."""

    observation_space = spaces.Box(-np.inf, np.inf, (3,))

    def observe(self):
        return self.np_random.normal(size=3).astype(np.float32)


class Walkers(VectorEnv):
    """Natively batched. Each walks from a seeded start, is paid its position, and terminates past 1."""

    observation_space = spaces.Dict(position=spaces.Box(-np.inf, np.inf, (1,)), privileged=UNIT)
    action_space = UNIT

    def __init__(self, render_mode=None, num_envs=1, *, exact_state: bool = False, eval_batch: int = 4):
        self.num_envs, self.exact_state, self.eval_batch = num_envs, exact_state, eval_batch
        self.position, self.wind = np.zeros((2, num_envs, 1))
        self.steps = 0

    def reset(self, indices, seeds):
        for index, seed in zip(indices, seeds, strict=True):
            self.position[index], self.wind[index] = np.random.default_rng(seed).uniform(0, [0.9, 0.2])
        return {"position": self.position[indices], "privileged": self.wind[indices]}

    def step(self, actions):
        assert actions.shape == (self.num_envs, 1)
        assert (self.position <= 1).all(), "stepped past a termination"
        self.steps += 1
        self.position += self.wind + 0.1 * actions
        observations = {"position": self.position, "privileged": self.wind}
        return observations, self.position[:, 0], self.position[:, 0] > 1, np.zeros(self.num_envs, bool)

    def info(self, index):
        return {"totals": {"wind": self.wind[index, 0]}}

    def state_dict(self):
        return {"position": self.position.copy(), "wind": self.wind.copy()}

    def load_state_dict(self, state):
        self.position, self.wind = state["position"], state["wind"]


def batched(factory, seed=0, **settings):
    env = build_env(factory, EnvSettings(**settings))
    env.start(stream(seed, "env"))
    return env


def log_codec(env):
    return LogCodec(env.codec, env.vector.reward_scalers)


def spec(observations=2, actions=1, policy_size=None, dtype="float32", **fields):
    unbounded, one = np.full(observations, np.inf, np.float32), np.ones(actions, np.float32)
    names = tuple(f"c{index}" for index in range(observations))
    visible = policy_size or observations
    parts = (
        ObservationPart("observation", (visible,), dtype, ("policy", "critic")),
        ObservationPart("privileged", (observations - visible,), dtype, ("critic",)),
    )
    defaults = {"parts": parts, "channels": names, "action_low": -one, "action_high": one}
    return Spec(-unbounded, unbounded, **defaults | fields)


def random_batch(rows=16, observations=2, actions=1):
    return Batch(
        torch.randn(rows, observations),
        torch.rand(rows, actions),
        torch.randn(rows),
        torch.randn(rows, observations),
        torch.full((rows,), 0.9),
        torch.ones(rows),
    )


def agent(name, env, *, dyna=False, seed=0, learner=None, steps=10_000, **settings):
    """A small, quick agent. `learner` holds the learner's settings."""
    torch.manual_seed(seed)
    spec, small = env.codec.spec(), {"hidden": [16]}
    policy_class, critic_class, learner_class, quick = {
        "ddpg": (DeterministicPolicy, partial(QCritic, members=1), DDPG, {"critic_lr": 0.02, "tau": 0.5}),
        "td3": (DeterministicPolicy, QCritic, DDPG, {"critic_lr": 0.02, "tau": 0.5, "policy_delay": 2}),
        "sac": (TanhPolicy, QCritic, SAC, {"critic_lr": 0.02, "tau": 0.5, "temperature": 1e-4}),
        "dqn": (GreedyPolicy, lambda *_, **__: None, DQN, {"lr": 0.02, "target_every": 2}),
        "ppo": (TanhPolicy, ValueCritic, PPO, {"lr": 0.02}),
    }[name]
    encoder = Encoder(spec)
    policy = policy_class(spec, encoder, **small)
    built = learner_class(
        spec, policy, critic_class(spec, encoder, **small), Noise(seed), **quick | (learner or {})
    )
    dynamics = Dynamics(spec, members=2, elites=2, probabilistic=True, **small) if dyna else None
    actor = Actor(Normalizer(spec.observation_size, False), policy)
    parts = Parts(spec, actor, built, dynamics, Compiler(), seed, env.num_envs, steps)
    if name == "ppo":
        return OnPolicyAgent(parts, **settings)
    explorations = {"ddpg": GaussianNoise, "td3": GaussianNoise, "dqn": EpsilonGreedy}
    defaults = {"batch_size": 16, "warmup_steps": 20} | (
        {"exploration": explorations[name]} if name != "sac" else {}
    )
    return (DynaAgent if dyna else OffPolicyAgent)(parts, **defaults | settings)


def run(agent, env, steps):
    while agent.step < steps:
        agent.observe(env.step(agent.act(env.observation)))
        if env.diverged:
            agent.discard_step(env.diverged)
        agent.learn()
    return agent
