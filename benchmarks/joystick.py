"""Stable-Baselines3 on the task of `experiment=joystick`, judged as `rl-lab eval` does at given CPU minutes.

    pip install stable-baselines3==2.9.2
    python benchmarks/joystick.py RUN ppo 2.5 12.5

RUN is a run of that experiment, which gives the env and the seed.
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from stage import Stage

from rl_lab.app.runs.schema import plan_env
from rl_lab.app.runs.stored import runnable_config
from rl_lab.core.seeding import stream
from rl_lab.envs.build import build_env, build_eval_env
from rl_lab.runtime.evaluation import play, summarise

COPIES = {"ppo": 128, "sac": 32}
GAMMA = {"ppo": 0.94, "sac": 0.95}
FIGURES = "mean_reward", "velocity_error", "yaw_rate_error", "fall_rate", "foot_clearance"


class Batched(VecEnv):
    """rl-lab's batch of copies, so that a step costs the peer what it costs us."""

    def __init__(self, env, seed):
        self.env, self.starts = env, stream(seed, "env")
        spec = env.codec.spec()
        spaces = Box(spec.observation_low, spec.observation_high), Box(spec.action_low, spec.action_high)
        super().__init__(env.num_envs, *spaces)

    def reset(self):
        self.env.start(self.starts)
        return self.env.observation

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        step = self.env.step(self.actions)
        done, infos = step.terminated | step.truncated, [{} for _ in range(self.num_envs)]
        for index in np.flatnonzero(done):
            infos[index]["terminal_observation"] = step.next_observation[index]
            infos[index]["TimeLimit.truncated"] = not step.terminated[index]
        return self.env.observation, step.reward, done, infos

    def get_attr(self, name, indices=None):
        return [None] * self.num_envs

    def env_is_wrapped(self, wrapper, indices=None):
        return [False] * self.num_envs

    set_attr = env_method = close = None


def model_for(name, env, seed, stage):
    """PPO gets the recipe's own tuned settings. Its learning rate falls to 5% within each stage."""
    common = {"seed": seed, "device": "cpu", "gamma": GAMMA[name]}
    if name == "ppo":
        network = {"net_arch": [128, 128], "activation_fn": torch.nn.ELU, "log_std_init": np.log(0.25)}
        rollouts = {"n_steps": 16, "batch_size": 512, "n_epochs": 5, "gae_lambda": 0.8}
        return PPO(
            "MlpPolicy",
            env,
            lambda _: 1.2e-3 * (0.05 + 0.95 * max(stage.left(), 0)),
            policy_kwargs=network,
            **rollouts,
            **common,
        )
    updates = {"learning_starts": 4096, "batch_size": 256, "gradient_steps": 2, "n_steps": 3, "tau": 0.01}
    network = {"net_arch": [128, 128]}
    return SAC("MlpPolicy", env, 1e-3, ent_coef="auto_0.01", policy_kwargs=network, **updates, **common)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("algorithm", choices=COPIES)
    parser.add_argument("minutes", type=float, nargs="+", help="of training in all, rising")
    parser.add_argument("--episodes", type=int, default=100)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)

    name, config = options.algorithm, runnable_config(options.run)
    settings, factory = plan_env(config["env"])
    copies = build_env(factory, dataclasses.replace(settings, num_envs=COPIES[name]))
    env = VecNormalize(Batched(copies, config["seed"]), gamma=GAMMA[name])
    judged, stage = build_eval_env(factory, settings, options.episodes), Stage().begin(1)
    model = model_for(name, env, config["seed"], stage)

    def act(observation, first):
        return model.predict(env.normalize_obs(observation), deterministic=True)[0]

    print("minutes", "steps", *FIGURES)
    for before, minutes in zip([0, *options.minutes], options.minutes, strict=False):
        model.learn(10**9, stage.begin(60 * (minutes - before)), log_interval=None, reset_num_timesteps=False)
        figures = summarise(play(judged, act, options.episodes, stream(config["seed"], "evaluation")))
        print(minutes, model.num_timesteps, *(f"{figures[f'eval/{key}']:.3f}" for key in FIGURES), flush=True)


if __name__ == "__main__":
    main()
